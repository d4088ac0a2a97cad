#include "manifest/core/container.h"

#include <algorithm>

#include "manifest/core/foreign_shares.h"
#include "manifest/core/references.h"

namespace berth::manifest {
namespace {

void CheckResource(const Field& amount) {
  static const Strings kCommon{kCpu, kMemory, "ephemeral-storage", kGpu};
  const std::string_view name = amount.name();
  if (name == kGpu || name == kShareResource || IsPartResource(name)) {
    if (amount.Amount(name) % kMilli == 0 || amount.Amount(name) == kSaturated) return;
    return amount.Error("GPUs are counted whole; for part of a card, use the annotation berth.dev/gpu-fraction");
  }
  if (const std::int64_t bytes = amount.value().AsInt(); name == kMemory && bytes > 0 && bytes < Mebibytes(1).value) {
    amount.Warn(fmt::format("memory: {0} means {0} bytes; give it a unit, as in {0}Gi or {0}Mi", bytes));
  }
  if (Contains(kCommon, name) || CountsBytes(name) || IsHamiResource(name)) return;
  const bool has_domain = name.find('/') != std::string_view::npos;
  const std::string mend =
      !has_domain && Lower(name).starts_with("gpu") ? "; did you mean \"nvidia.com/gpu\"?" : DidYouMean(name, kCommon);
  if (!has_domain) {
    amount.Error(
        fmt::format("there is no resource {}{}", Quoted(name), mend.empty() ? "; write it as vendor.com/name" : mend));
  } else if (!mend.empty() && name != "nvidia.com/pgpu") {
    amount.Warn(fmt::format("berth knows no resource {}{}", Quoted(name), mend));  // A node may offer it all the same.
  }
}

EnvironmentVariable ReadVariable(const Field& entry) {
  entry.Expect("name value valueFrom");
  EnvironmentVariable variable{entry["name"].Required().Text(), entry["value"].Text(),
                               entry["valueFrom"]["fieldRef"]["fieldPath"].Text()};
  if (variable.name.find('=') != std::string::npos)
    entry["name"].Error("a variable's name cannot hold \"=\"; put the rest under value");
  return variable;
}

}  // namespace

Resources ReadRequests(const Field& resources) {
  bool misplaced = false;
  for (const Field& member : resources.Members()) {
    if (!IsGpuResource(member.name()) && member.name() != kCpu && member.name() != kMemory) continue;
    member.Error(fmt::format("{} has no effect here; move it under limits or requests", member.name()));
    misplaced = true;
  }
  if (!misplaced) resources.Expect("requests limits claims");
  for (const char* list : {"requests", "limits"}) {
    for (const Field& amount : resources[list].Members()) CheckResource(amount);
  }
  Resources requests = resources["requests"].Amounts();
  for (const auto& [resource, limit] : resources["limits"].Amounts()) {
    const std::int64_t request = requests.emplace(resource, limit).first->second;
    if (request == limit || (request < limit && !IsGpuResource(resource))) continue;
    resources["requests"][resource].Error(fmt::format("the request for {} is {} and its limit is {}; make them equal",
                                                      resource, FormatAmount(resource, request),
                                                      FormatAmount(resource, limit)));
  }
  // In a pod that shares GPUs, the webhook replaced nvidia.com/gpu with kShareResource. Convert it back.
  if (const auto shares = requests.extract(kShareResource)) AddTo(requests, {{kGpu, shares.mapped()}});
  std::erase_if(requests, [](const auto& request) { return IsHamiResource(request.first); });
  return requests;
}

Container ReadContainer(const Field& container, bool is_init) {
  container.Expect(
      "name image command args workingDir ports envFrom env resources resizePolicy restartPolicy restartPolicyRules "
      "volumeMounts volumeDevices livenessProbe readinessProbe startupProbe lifecycle terminationMessagePath "
      "terminationMessagePolicy imagePullPolicy securityContext stdin stdinOnce tty limits requests");
  for (const Field& list : {container["limits"], container["requests"]}) {
    if (list) list.Error(fmt::format("{} has no effect here; move it under resources", list.name()));
  }
  Container result{.name = container["name"].Required().Text(),
                   .requests = ReadRequests(container["resources"]),
                   .image = container["image"].Text(),
                   .command = container["command"].Texts(),
                   .args = container["args"].Texts(),
                   .working_dir = container["workingDir"].Text()};
  for (const char* list : {"command", "args"}) {
    for (const Field& word : container[list].Items()) {
      if (word.value().text().starts_with("\u201c") || word.value().text().starts_with("\u2018"))
        word.Warn("YAML takes curly quotes as part of the word; write straight ones");
    }
  }
  if (is_init) {
    const bool sidecar = container["restartPolicy"].Choice("Never OnFailure Always") == "Always";
    result.role = sidecar ? Container::Role::kSidecar : Container::Role::kInit;
  }
  for (const Field& entry : container["env"].Items()) result.env.push_back(ReadVariable(entry));
  return result;
}

Result<size_t> FindContainer(const std::vector<Container>& containers, std::string_view name) {
  Strings names;
  for (const Container& container : containers) {
    if (name.empty() ? container.role == Container::Role::kMain : container.name == name) return names.size();
    names.push_back(container.name);
  }
  return Fail("the pod has no container {}; it has {}", Quoted(name), Join(names, ", "));
}

std::vector<HeldCard> CardsOfContainer(const std::vector<Container>& containers, size_t index,
                                       const std::vector<HeldCard>& held, std::string_view resource) {
  std::vector<HeldCard> cards;
  std::ranges::copy_if(held, std::back_inserter(cards),
                       [&](const HeldCard& card) { return card.asked_as() == resource; });
  const auto asked = [&](size_t i) { return AmountOf(containers[i].requests, resource) / kMilli; };
  const auto total = std::ssize(cards);
  std::int64_t taken = 0;
  for (size_t i = 0; i < (asked(index) > 0 ? index : containers.size()); ++i) {
    if (containers[i].role != Container::Role::kInit) taken = std::min(taken + asked(i), total);
  }
  return {cards.begin() + taken, cards.begin() + (asked(index) > 0 ? std::min(taken + asked(index), total) : total)};
}

Resources SumRequests(const std::vector<Container>& containers) {
  Resources lasting;
  Resources peak;
  for (const Container& container : containers) {
    Resources running = lasting;
    AddTo(running, container.requests);
    RaiseTo(peak, running);
    if (container.role != Container::Role::kInit) lasting = std::move(running);
  }
  return peak;
}

Strings CommandOf(const Container& container) {
  const bool is_wrapped = !container.command.empty() && container.command.back() == kWrapperName;
  Strings words = is_wrapped ? Strings{} : container.command;
  words.insert(words.end(), container.args.begin(), container.args.end());
  for (std::string& word : words) word = ExpandReferences(word, {});
  return words;
}

}  // namespace berth::manifest
