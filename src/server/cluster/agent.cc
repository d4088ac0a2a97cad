#include "server/cluster/agent.h"

#include <sys/epoll.h>

#include <csignal>
#include <list>

#include "base/log.h"
#include "control/agent/admissions.h"
#include "control/agent/consents.h"
#include "control/agent/mps_endings.h"
#include "control/agent/publisher.h"
#include "document/json.h"
#include "kube/mirror.h"
#include "kube/resources.h"
#include "manifest/gpu_files.h"
#include "manifest/telemetry.h"
#include "node/jobs/terminals.h"
#include "node/kubelet/handover.h"
#include "node/kubelet/rdma_plugin.h"
#include "server/cluster/metrics_port.h"

namespace berth {
namespace {

constexpr Seconds kLookEvery(1);
constexpr Duration kLookSoon(250);  // While the driver is at work.
constexpr Duration kHurry(20);      // While the kubelet is away.
constexpr Seconds kLastWrites(3);
constexpr Seconds kRivalsAbsence(15);  // Longer than its pod takes to be replaced.
// In a list of 4 MiB, which is the largest message of gRPC.
constexpr size_t kMostDevices = 60'000;

class Agent {
 public:
  Agent(AgentOptions options, Session& session)
      : options_(std::move(options)),
        session_(session),
        kubelet_(session.loop(), options_.kubelet),
        publisher_(session, options_.node) {
    options_.cards.tenant_of = [this](pid_t pid) { return residents_.TenantOf(pid); };
  }

  // Returns when to call it again at the latest.
  Duration Step() {
    if (!admissions_ && !FindCards()) return Seconds(10);
    if (!std::ranges::all_of(mirrors_, &Mirror::ever_current)) return kLookEvery;
    if (!recovered_) return Recover();
    is_outdated_ |= std::exchange(is_upgrading_, IsDriverPaused()) && !is_upgrading_;
    if (is_outdated_) return {};
    if (std::exchange(changed_, false) || Uptime() >= next_look_ || is_followed() != was_followed_ ||
        consents_.is_due())
      Tend();
    if (!consents_.is_asking()) publisher_.Step();  // Its answer will be worth a write.
    rdma_->Step();
    // The controller must know of the agent before it sees the GPUs on the Node.
    for (auto& [resource, plugin] : plugins_) {
      if (publisher_.has_published() || was_registered_) plugin.Step();
    }
    was_registered_ |= is_followed();
    return is_followed() || plugins_.empty() ? Duration(250) : kHurry;
  }

  // Whether the driver has been replaced. A process cannot be sure to load its library anew.
  [[nodiscard]] bool is_outdated() const { return is_outdated_; }

  WebResponse Readings() {
    if (!recovered_ || !rival_.empty()) return {503, "[]"};
    // As far back as the last time that it was asked.
    const Duration period = std::clamp<Duration>(Uptime() - std::exchange(read_at_, Uptime()), Seconds(1), Seconds(60));
    return {200, ToJson(WriteReadings(keeper_->Sample(residents_.Tenants(), period)))};
  }

  // Also while it stands aside, since NVIDIA's stack has nothing like it.
  WebResponse LookAtTerminals() {
    if (!recovered_) return {503, "{}"};
    return {200, ToJson(WriteTerminals(terminals_.Look([this](pid_t pid) { return residents_.TenantOf(pid); })))};
  }

  void Stop() {
    if (!recovered_ || is_outdated_) return;
    stopping_ = true;
    keeper_->FinishReset();
    Tend();
    for (const Duration until = Uptime() + kLastWrites;
         publisher_.has_published() && !publisher_.is_up_to_date() && Uptime() < until;) {
      publisher_.Step();
      session_.loop().Turn(kHurry);
    }
    // Pods that were told to come are still served.
    for (const Duration until = Uptime() + kLastWrites; !consents_.given().empty() && Uptime() < until;)
      session_.loop().Turn(kHurry);
    if (rival_.empty()) keeper_->Rest(residents_.Tenants());
  }

 private:
  // A driver may be installed after the agent has started. A node without one costs the API server nothing.
  bool FindCards() {
    if (Uptime() < next_look_) return false;
    if (keeper_.emplace(options_.cards).node().cards.empty()) {
      if (std::exchange(complaint_, keeper_->why_no_cards()) != keeper_->why_no_cards())
        LogInfo("no GPUs: " + complaint_);
      keeper_.reset();
      next_look_ = Uptime() + Seconds(10);
      return false;
    }
    LogInfo(fmt::format("node {} has {}", options_.node, Count(std::ssize(keeper_->node().cards), "GPU")));
    admissions_.emplace(session_.loop(), kubelet_, residents_, *keeper_, [this] { TendCards(); });
    rdma_.emplace(session_.loop(), options_.kubelet, keeper_->files());
    const std::string named = "fieldSelector=" + EscapeForUrl("metadata.name=" + options_.node);
    Follow("Node", {.query = named, .metadata_only = true},
           [this](const ObjectKey& /*key*/, Value* node) { publisher_.ObserveNode(node); });
    Follow("GpuNode", {.query = named},
           [this](const ObjectKey& /*key*/, Value* object) { publisher_.ObserveGpuNode(object); });
    Follow("Pod", {.query = "fieldSelector=" + EscapeForUrl("spec.nodeName=" + options_.node)},
           [this](const ObjectKey& key, Value* pod) { residents_.Observe(key, pod); });
    Follow("ConfigMap", {options_.ns}, [this](const ObjectKey& key, Value* object) { ObserveConfigMap(key, object); });
    ObserveConfigMap({"ConfigMap", options_.ns, options_.values}, nullptr);
    return true;
  }

  void Follow(std::string_view kind, ListScope scope, Mirror::Listener listener) {
    mirrors_.emplace_back(session_, ResourceOf(kind), std::move(scope),
                          [this, listener = std::move(listener)](const ObjectKey& key, Value* object) {
                            listener(key, object);
                            changed_ = true;
                          });
  }

  void ObserveConfigMap(const ObjectKey& key, const Value* object) {
    Findings ignored;
    if (key.name != options_.values) {
      files_.SetConfigMap(key, object);
    } else if (object != nullptr) {
      files_.SetValues({"the values", (*object)["data"]["values.yaml"].text()}, ignored);
    } else if (!key.name.empty()) {
      files_.unreadable = fmt::format("ConfigMap {} does not exist in namespace {}", key.name, key.ns);
    }
    config_ = ReadGpuConfig(files_);
  }

  // No card is changed before it is known who holds it.
  Duration Recover() {
    if (std::exchange(recovering_, true)) return kLookEvery;
    kubelet_.List([this](const Result<PodDevices>& devices) {
      if (!devices) {
        if (std::exchange(complaint_, devices.error().message) != devices.error().message)
          LogWarning("cannot ask the kubelet: " + complaint_);
        return session_.loop().After(5 * kHurry, this, [this] { recovering_ = false; });
      }
      if (!publisher_.gpu_node().is_null()) keeper_->Remember(publisher_.gpu_node());
      keeper_->Look(config_, publisher_.node_labels(), residents_.Tenants());
      if (!keeper_->knows_instances()) return session_.loop().After(5 * kHurry, this, [this] { recovering_ = false; });
      residents_.Recover(ReadAgentReport(publisher_.gpu_node()).value_or(AgentReport{}).guests, *devices, *keeper_);
      recovering_ = false;
      recovered_ = changed_ = true;
    });
    return kLookEvery;
  }

  [[nodiscard]] bool is_followed() const {
    return !plugins_.empty() &&
           std::ranges::all_of(plugins_, [](const auto& entry) { return entry.second.is_followed(); });
  }

  void TendCards() {
    const Node& node = keeper_->Look(config_, publisher_.node_labels(), residents_.Tenants());
    refusals_ = residents_.Expect(ReadArrivals(publisher_.gpu_node()), consents_.given(), node);
    keeper_->Converge(residents_.Tenants());
    rdma_->Follow(node);
    auto lists = residents_.DeviceLists(node);
    for (const auto& [resource, plugin] : plugins_) lists.try_emplace(resource);
    for (auto& [resource, devices] : lists) {
      const auto on_request = [this, name = resource](const DeviceRequest& request, bool binding,
                                                      const GrpcCall& call) {
        admissions_->Answer({name, request, binding, call});
      };
      plugins_.try_emplace(resource, session_.loop(), options_.kubelet, resource, on_request)
          .first->second.Offer(std::move(devices));
    }
    changed_ = true;
  }

  [[nodiscard]] std::string WhyUnready() {
    if (stopping_) return "berth's agent has stopped";
    if (is_upgrading_) return "the GPU Operator is replacing the driver, so berth's agent stands aside";
    if (!rival_.empty())
      return fmt::format("another device plugin ({}) serves the node, so berth's agent stands aside", rival_);
    if (const Result<bool> cdi = UsesCdi(keeper_->node().sharing.handover) ? keeper_->WriteCdiSpec() : true; !cdi)
      return cdi.error().message + ", or set cdi.enabled to false";
    for (const auto& [resource, plugin] : plugins_) {
      if (plugin.devices().size() > kMostDevices)
        return fmt::format("the node has {} of {}, and a kubelet takes {} at most; lower the replicas",
                           plugin.devices().size(), resource, kMostDevices);
      if (!plugin.is_followed())
        return "berth's agent is not registered with the kubelet" +
               (plugin.last_error().empty() ? "" : ": " + plugin.last_error());
    }
    return "";
  }

  // The Operator's driver manager pauses each of its programs that is on, and fails while any other has the driver
  // open.
  [[nodiscard]] bool IsDriverPaused() const {
    return std::ranges::any_of(publisher_.node_labels(), [](const auto& label) {
      return label.first.starts_with("nvidia.com/gpu.deploy.") && label.second.ends_with("paused-for-driver-upgrade");
    });
  }

  // Its socket alone would not do: that goes with each restart, and while NVIDIA's MIG manager is at work.
  [[nodiscard]] std::string FindRival() const {
    const Labels& labels = publisher_.node_labels();
    if (IsDriverPaused()) return "paused by the GPU Operator, for a new driver";
    const auto deployed = labels.find("nvidia.com/gpu.deploy.device-plugin");
    if (deployed != labels.end() && deployed->second.starts_with("paused-")) return "paused by the GPU Operator";
    const std::string pod = residents_.FindRival();
    return pod.empty() ? FindRivalPlugin(options_.kubelet) : pod;
  }

  void Tend() {
    mps_endings_.Step(residents_, *keeper_);
    if (std::string rival = FindRival(); !rival.empty()) {
      rival_ = std::move(rival);
      keeper_->StandAside(residents_.Tenants(), "berth's agent stands aside");
      rival_seen_at_ = Uptime();
    } else if (!rival_.empty() && Uptime() >= rival_seen_at_ + kRivalsAbsence) {
      rival_.clear();
      recovered_ = false;  // It has given out cards meanwhile.
      return;
    }
    rival_.empty() ? TendCards() : plugins_.clear();
    next_look_ = Uptime() + (keeper_->is_working() ? kLookSoon : kLookEvery);
    if (was_followed_ && !is_followed()) residents_.ForgetServed();
    changed_ = false;
    was_followed_ = is_followed();
    AgentReport report{WhyUnready(), publisher_.gpu_node()["metadata"]["generation"].AsInt()};
    if (std::exchange(unready_, report.unready) != report.unready)
      LogInfo(unready_.empty() ? "ready" : "not ready: " + unready_);
    const Arrivals arrivals = ReadArrivals(publisher_.gpu_node());
    const auto is_ready = [&](const std::string& ticket) -> Result<bool> {
      if (!unready_.empty()) return Fail("{}", unready_);
      if (refusals_.contains(ticket)) return Fail("{}", refusals_.at(ticket));
      return keeper_->IsReady(arrivals.at(ticket).cards, UsesCdi(keeper_->node().sharing.handover));
    };
    consents_.Answer(arrivals, is_ready, report);
    for (const auto& [id, pod] : residents_.all()) {
      if (pod.is_guest && pod.holds()) report.guests.push_back({id, pod.uid, pod.cards});
      for (const auto& [uid, message, evict] : keeper_->overuses()) {
        if (uid == pod.uid) report.overuses.push_back({id, uid, message, evict});
      }
    }
    Value object = keeper_->Describe();
    object.At("status").Erase("allocatable");  // The Node has it.
    WriteAgentReport(report, object);
    publisher_.SetStatus(rival_.empty() || !publisher_.gpu_node().is_null() ? object["status"] : Value());
    publisher_.SetLabels(rival_.empty() ? std::optional(keeper_->node().labels) : std::nullopt);
  }

  AgentOptions options_;
  Session& session_;
  PodResources kubelet_;
  Publisher publisher_;
  Residents residents_;
  MpsEndings mps_endings_;
  TerminalWatch terminals_;
  GpuFiles files_;
  GpuConfig config_;
  std::optional<Keeper> keeper_;
  std::optional<Admissions> admissions_;
  std::optional<RdmaPlugin> rdma_;
  Consents::Plugins plugins_;
  Consents consents_{kubelet_, plugins_};
  std::list<Mirror> mirrors_;
  StringMap refusals_;
  std::string rival_;
  std::string unready_ = "starting";
  std::string complaint_;
  bool recovered_ = false;
  bool recovering_ = false;
  bool changed_ = false;
  bool was_followed_ = false;
  bool was_registered_ = false;
  bool stopping_ = false;
  bool is_upgrading_ = false;
  bool is_outdated_ = false;
  Duration rival_seen_at_{};
  Duration next_look_{};
  Duration read_at_{};
};

}  // namespace

Status RunAgent(AgentOptions options) {
  const Fd signals = WatchSignals({SIGINT, SIGTERM});
  std::signal(SIGPIPE, SIG_IGN);
  const auto session = BERTH_TRY(Session::Open(options.cluster));
  const std::string address = options.listen;
  Agent agent(std::move(options), *session);
  const auto port = BERTH_TRY(ServeScrapers(session->loop(), address,
                                            {{kReadingsRoute, [&] { return agent.Readings(); }},
                                             {kTerminalsRoute, [&] { return agent.LookAtTerminals(); }}}));
  bool stopping = false;
  session->loop().Watch(signals.get(), EPOLLIN,
                        [&](std::uint32_t /*events*/) { stopping |= TakeSignal(signals) != 0; });
  while (!stopping && !agent.is_outdated()) session->loop().Turn(agent.Step());
  agent.Stop();
  LogInfo(agent.is_outdated() ? "stopped, to start again with the new driver" : "stopped");
  return {};
}

}  // namespace berth
