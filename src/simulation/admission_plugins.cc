#include "simulation/admission_plugins.h"

#include <algorithm>

#include "checks/unused_objects.h"
#include "manifest/core/pod.h"
#include "workloads/parents.h"

namespace berth::simulation {
namespace {

void FillAmounts(Value& container, const char* side, const Value& defaults) {
  for (size_t i = 0; i < defaults.keys().size(); ++i) {
    const std::string& resource = defaults.keys()[i].name;
    if (container["resources"][side][resource].is_null())
      container.At("resources").At(side).At(resource) = defaults.items()[i];
  }
}

// Returns why the pod is refused, or "".
std::string ApplyLimitRange(const Value& range, Value& pod) {
  Findings ignored;
  std::string refusal;
  for (const Value& limit : range["spec"]["limits"].items()) {
    if (limit["type"].text() != "Container") continue;
    const Resources least = Field(limit, ignored)["min"].Amounts();
    const Resources most = Field(limit, ignored)["max"].Amounts();
    for (const char* list : {"initContainers", "containers"}) {
      if (!pod["spec"][list].is_list()) continue;
      for (Value& container : pod.At("spec").At(list).items()) {
        FillAmounts(container, "requests", Value(container["resources"]["limits"]));
        for (const char* source : {"default", "max"}) FillAmounts(container, "limits", limit[source]);
        for (const char* source : {"defaultRequest", "default", "max", "min"})
          FillAmounts(container, "requests", limit[source]);
        const Resources requests = Field(container, ignored)["resources"]["requests"].Amounts();
        const Resources limits = Field(container, ignored)["resources"]["limits"].Amounts();
        for (const auto& [resource, amount] : requests) {
          if (amount < AmountOf(least, resource) ||
              (most.contains(resource) && std::max(amount, AmountOf(limits, resource)) > most.at(resource)))
            refusal = fmt::format("the {} of its container {} is outside LimitRange {}", resource,
                                  Quoted(container["name"].text()), Quoted(KeyOf(range).name));
        }
      }
    }
  }
  return refusal;
}

void ApplyRuntimeClass(const Value& runtime, Value& pod) {
  Value& spec = pod.At("spec");
  workloads::MergeMap(spec, "overhead", runtime["overhead"]["podFixed"]);
  workloads::MergeMap(spec, "nodeSelector", runtime["scheduling"]["nodeSelector"]);
  for (const Value& toleration : runtime["scheduling"]["tolerations"].items())
    spec.At("tolerations").Append(toleration);
}

class ResourceQuota {
 public:
  explicit ResourceQuota(const Value& object) : name_(KeyOf(object).name) {
    Findings ignored;
    for (const Field& amount : Field(object, ignored)["spec"]["hard"].Members()) {
      const std::string key(amount.name());
      const bool of_limits = key.starts_with("limits.");
      std::string resource = of_limits || key.starts_with("requests.") ? key.substr(key.find('.') + 1) : key;
      if (resource == "count/pods") resource = kPods;
      entries_.push_back({key, resource, of_limits, amount.Amount(resource)});
    }
  }

  // Counts the pod, unless it is new and does not fit. Returns why it does not, or "".
  std::string Charge(const Value& pod, bool is_new) {
    Findings ignored;
    manifest::PodSpec spec = manifest::ReadPod(Field(pod, ignored));
    Resources requests = manifest::RequestsOf(spec);
    requests[kPods] = kMilli;
    if (!spec.gpu_request.share.whole()) requests.erase(kGpu);  // The webhook replaces it.
    Resources limits = spec.overhead;
    for (const Field& container : Field(pod, ignored)["spec"]["containers"].Items())
      AddTo(limits, container["resources"]["limits"].Amounts());
    for (const Entry& entry : is_new ? entries_ : std::vector<Entry>{}) {
      const std::int64_t amount = AmountOf(entry.of_limits ? limits : requests, entry.resource);
      if (amount == 0 && spec.profile.empty() && (entry.resource == kCpu || entry.resource == kMemory))
        return fmt::format("ResourceQuota {} needs it to state {}", Quoted(name_), entry.key);
      if (amount > 0 && entry.used + amount > entry.hard)
        return fmt::format("it would take {} past the {} of ResourceQuota {}", entry.key,
                           FormatAmount(entry.resource, entry.hard), Quoted(name_));
    }
    for (Entry& entry : entries_) entry.used += AmountOf(entry.of_limits ? limits : requests, entry.resource);
    return "";
  }

 private:
  struct Entry {
    std::string key;
    std::string resource;
    bool of_limits = false;
    std::int64_t hard = 0;
    Total used = 0;
  };

  std::string name_;
  std::vector<Entry> entries_;
};

bool IsNew(const Value& pod) { return UidOf(pod).empty() && pod["spec"]["nodeName"].text().empty(); }

}  // namespace

void RunAdmissionPlugins(const std::vector<Manifest>& settings, std::vector<ExpandedPod>& pods) {
  std::map<std::string, std::vector<const Value*>> ranges;
  std::map<std::string, std::vector<ResourceQuota>> quotas;
  std::map<std::string, const Value*> runtimes;
  for (const auto& [file, object] : settings) {
    const ObjectKey key = KeyOf(object);
    if (key.kind == "LimitRange") ranges[key.ns].push_back(&object);
    if (key.kind == "ResourceQuota" && checks::BearsOnPlans(object)) quotas[key.ns].emplace_back(object);
    if (key.kind == "RuntimeClass") runtimes[key.name] = &object;
  }
  for (const ExpandedPod& entry : pods) {
    if (IsNew(entry.pod) || HasFinished(entry.pod)) continue;
    for (ResourceQuota& quota : quotas[KeyOf(entry.pod).ns]) quota.Charge(entry.pod, false);
  }
  for (ExpandedPod& entry : pods) {
    if (!IsNew(entry.pod) || HasFinished(entry.pod) || !entry.fault.empty()) continue;
    const std::string ns = KeyOf(entry.pod).ns;
    std::string refusal;
    for (const Value* range : ranges[ns]) refusal = std::max(refusal, ApplyLimitRange(*range, entry.pod));
    if (const auto runtime = runtimes.find(entry.pod["spec"]["runtimeClassName"].text()); runtime != runtimes.end())
      ApplyRuntimeClass(*runtime->second, entry.pod);
    if (!entry.held.empty()) continue;
    std::vector<ResourceQuota> charged = quotas[ns];
    for (ResourceQuota& quota : charged) refusal = refusal.empty() ? quota.Charge(entry.pod, true) : refusal;
    if (refusal.empty()) quotas[ns] = std::move(charged);
    if (!refusal.empty()) entry.held = "Kubernetes would not create it, since " + refusal;
  }
}

}  // namespace berth::simulation
