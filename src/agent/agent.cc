#include "agent/agent.h"

#include <sys/epoll.h>

#include <csignal>
#include <list>

#include "agent/allocate_handler.h"
#include "agent/bind_acks.h"
#include "agent/mps_terminator.h"
#include "agent/publisher.h"
#include "base/log.h"
#include "devices/kubelet/container_edits.h"
#include "devices/kubelet/rdma_plugin.h"
#include "document/json.h"
#include "kube/reflector.h"
#include "kube/resources.h"
#include "kube/token_gate.h"
#include "manifest/nvidia/operator_values.h"
#include "monitoring/telemetry.h"
#include "net/metrics_port.h"
#include "runtime/cgroups.h"
#include "runtime/terminals.h"

namespace berth::agent {
namespace {

constexpr Seconds kLookEvery(1);
constexpr Duration kLookSoon(250);  // Sync interval while a driver operation is in progress.
constexpr Duration kFastPoll(20);   // Poll interval while the kubelet is disconnected.
constexpr Seconds kLastWrites(3);
constexpr Seconds kRivalsAbsence(15);  // Longer than another device plugin's pod takes to be replaced.
// Devices per resource that fit in one device list, given gRPC's message limit of 4 MiB.
constexpr size_t kMaxDevices = 60'000;

class Agent {
 public:
  Agent(AgentOptions options, kube::Session& session)
      : options_(std::move(options)),
        session_(session),
        kubelet_(session.loop(), options_.kubelet),
        publisher_(session, options_.node) {
    options_.cards.holder_of = [this](pid_t pid) { return ledger_.HolderOf(pid); };
  }

  // Returns the longest time to wait before the next call.
  Duration Step() {
    if (!allocate_handler_ && !FindCards()) return Seconds(10);
    if (!std::ranges::all_of(reflectors_, &kube::Reflector::ever_current)) return kLookEvery;
    if (!recovered_) return Recover();
    is_outdated_ |= std::exchange(is_upgrading_, IsDriverPaused()) && !is_upgrading_;
    if (is_outdated_) return {};
    if (std::exchange(changed_, false) || Uptime() >= next_look_ || is_watched() != was_followed_ ||
        bind_acks_.is_due())
      Sync();
    if (!bind_acks_.is_asking()) publisher_.Step();  // Put off the write until the kubelet's reply can go into it.
    rdma_->Step();
    // The controller must know of the agent before it sees the GPUs on the Node.
    for (auto& [resource, plugin] : plugins_) {
      if (publisher_.has_published() || was_registered_) plugin.Step();
    }
    was_registered_ |= is_watched();
    return is_watched() || plugins_.empty() ? Duration(250) : kFastPoll;
  }

  // Whether the driver has been replaced. The agent then restarts, as it cannot reliably reload the driver's library.
  [[nodiscard]] bool is_outdated() const { return is_outdated_; }

  net::WebResponse Readings() {
    if (!recovered_ || !other_plugin_.empty()) return {503, "[]"};
    // Sample the time since the previous request.
    const Duration period = std::clamp<Duration>(Uptime() - std::exchange(read_at_, Uptime()), Seconds(1), Seconds(60));
    return {200, ToJson(monitoring::WriteReadings(device_manager_->Sample(ledger_.GpuHolders(), period)))};
  }

  // Serves terminal activity even while another device plugin has the node, since NVIDIA's stack has no equivalent.
  net::WebResponse LookAtTerminals() {
    if (!recovered_) return {503, "{}"};
    return {200,
            ToJson(monitoring::WriteTerminals(terminals_.Look([this](pid_t pid) { return ledger_.HolderOf(pid); })))};
  }

  [[nodiscard]] net::WebResponse ReadHostMemory() const {
    Value pods = Value::Map();
    for (const auto& [uid, bytes] : runtime::ReadMemoryOfPods(options_.cards.host_root + "/sys/fs/cgroup"))
      pods.At(uid) = bytes;
    return {200, ToJson(pods)};
  }

  void Stop() {
    if (!recovered_ || is_outdated_) return;
    stopping_ = true;
    device_manager_->FinishReset();
    Sync();
    for (const Duration until = Uptime() + kLastWrites;
         publisher_.has_published() && !publisher_.is_up_to_date() && Uptime() < until;) {
      publisher_.Step();
      session_.loop().Turn(kFastPoll);
    }
    // Keep serving Allocate calls for the pods whose binds the agent has acknowledged.
    for (const Duration until = Uptime() + kLastWrites; !bind_acks_.given().empty() && Uptime() < until;)
      session_.loop().Turn(kFastPoll);
    if (other_plugin_.empty()) device_manager_->Rest(ledger_.GpuHolders());
  }

 private:
  // A driver may be installed after the agent has started. A node without one costs the API server nothing.
  bool FindCards() {
    if (Uptime() < next_look_) return false;
    if (device_manager_.emplace(options_.cards).node().cards.empty()) {
      if (std::exchange(complaint_, device_manager_->why_no_cards()) != device_manager_->why_no_cards())
        LogInfo("no GPUs: " + complaint_);
      device_manager_.reset();
      next_look_ = Uptime() + Seconds(10);
      return false;
    }
    LogInfo(fmt::format("node {} has {}", options_.node, Count(std::ssize(device_manager_->node().cards), "GPU")));
    allocate_handler_.emplace(session_.loop(), kubelet_, ledger_, *device_manager_, [this] { SyncCards(); });
    rdma_.emplace(session_.loop(), options_.kubelet, device_manager_->files());
    const std::string named = "fieldSelector=" + net::EscapeForUrl("metadata.name=" + options_.node);
    Follow("Node", {.query = named, .metadata_only = true},
           [this](const ObjectKey& /*key*/, Value* node) { publisher_.ObserveNode(node); });
    Follow("GpuNode", {.query = named},
           [this](const ObjectKey& /*key*/, Value* object) { publisher_.ObserveGpuNode(object); });
    Follow("Pod", {.query = "fieldSelector=" + net::EscapeForUrl("spec.nodeName=" + options_.node)},
           [this](const ObjectKey& key, Value* pod) { ledger_.Observe(key, pod); });
    Follow("ConfigMap", {options_.ns}, [this](const ObjectKey& key, Value* object) { ObserveConfigMap(key, object); });
    ObserveConfigMap({"ConfigMap", options_.ns, options_.values}, nullptr);
    return true;
  }

  void Follow(std::string_view kind, kube::ListScope scope, kube::Reflector::Listener listener) {
    reflectors_.emplace_back(session_, kube::ResourceOf(kind), std::move(scope),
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
    config_ = manifest::ReadGpuConfig(files_);
  }

  // Rebuilds the ledger from the kubelet's assignments. No card is reconfigured before its holders are known.
  Duration Recover() {
    if (std::exchange(recovering_, true)) return kLookEvery;
    kubelet_.List([this](const Result<devices::PodDevices>& devices) {
      if (!devices) {
        if (std::exchange(complaint_, devices.error().message) != devices.error().message)
          LogWarning("cannot ask the kubelet: " + complaint_);
        return session_.loop().After(5 * kFastPoll, this, [this] { recovering_ = false; });
      }
      if (!publisher_.gpu_node().is_null()) device_manager_->Remember(publisher_.gpu_node());
      device_manager_->Look(config_, publisher_.node_labels(), ledger_.GpuHolders());
      if (!device_manager_->knows_instances())
        return session_.loop().After(5 * kFastPoll, this, [this] { recovering_ = false; });
      ledger_.Recover(ReadAgentReport(publisher_.gpu_node()).value_or(AgentReport{}).foreign_pods, *devices,
                      *device_manager_);
      recovering_ = false;
      recovered_ = changed_ = true;
    });
    return kLookEvery;
  }

  [[nodiscard]] bool is_watched() const {
    return !plugins_.empty() &&
           std::ranges::all_of(plugins_, [](const auto& entry) { return entry.second.is_watched(); });
  }

  void SyncCards() {
    const Node& node = device_manager_->Look(config_, publisher_.node_labels(), ledger_.GpuHolders());
    refusals_ = ledger_.Expect(ReadArrivals(publisher_.gpu_node()), bind_acks_.given(), node);
    device_manager_->Converge(ledger_.GpuHolders());
    rdma_->Follow(node);
    auto lists = ledger_.DeviceLists(node);
    for (const auto& [resource, plugin] : plugins_) lists.try_emplace(resource);
    for (auto& [resource, devices] : lists) {
      const auto on_request = [this, name = resource](const devices::DeviceRequest& request, bool binding,
                                                      const net::GrpcCall& call) {
        allocate_handler_->Answer({name, request, binding, call});
      };
      plugins_.try_emplace(resource, session_.loop(), options_.kubelet, resource, on_request)
          .first->second.Offer(std::move(devices));
    }
    changed_ = true;
  }

  [[nodiscard]] std::string WhyUnready() {
    if (stopping_) return "berth's agent has stopped";
    if (is_upgrading_) return "the GPU Operator is replacing the driver, so berth's agent stands aside";
    if (!other_plugin_.empty())
      return fmt::format("another device plugin ({}) serves the node, so berth's agent stands aside", other_plugin_);
    if (const Result<bool> cdi =
            devices::UsesCdi(device_manager_->node().sharing.list_strategy) ? device_manager_->WriteCdiSpec() : true;
        !cdi)
      return cdi.error().message + ", or set cdi.enabled to false";
    for (const auto& [resource, plugin] : plugins_) {
      if (plugin.devices().size() > kMaxDevices)
        return fmt::format("the node has {} of {}, and a kubelet takes {} at most; lower the replicas",
                           plugin.devices().size(), resource, kMaxDevices);
      if (!plugin.is_watched())
        return "berth's agent is not registered with the kubelet" +
               (plugin.last_error().empty() ? "" : ": " + plugin.last_error());
    }
    return "";
  }

  // During a driver upgrade, the GPU Operator marks its enabled components as paused in the node's labels. The upgrade
  // fails while any other process has the driver open.
  [[nodiscard]] bool IsDriverPaused() const {
    return std::ranges::any_of(publisher_.node_labels(), [](const auto& label) {
      return label.first.starts_with("nvidia.com/gpu.deploy.") && label.second.ends_with("paused-for-driver-upgrade");
    });
  }

  // Names another device plugin on the node. Its socket alone vanishes on restarts and while NVIDIA's MIG manager runs.
  [[nodiscard]] std::string FindOtherPluginPod() const {
    const Labels& labels = publisher_.node_labels();
    if (IsDriverPaused()) return "paused by the GPU Operator, for a new driver";
    const auto deployed = labels.find("nvidia.com/gpu.deploy.device-plugin");
    if (deployed != labels.end() && deployed->second.starts_with("paused-")) return "paused by the GPU Operator";
    const std::string pod = ledger_.FindOtherPluginPod();
    return pod.empty() ? devices::FindOtherPlugin(options_.kubelet) : pod;
  }

  void Sync() {
    mps_terminator_.Step(ledger_, *device_manager_);
    if (std::string rival = FindOtherPluginPod(); !rival.empty()) {
      other_plugin_ = std::move(rival);
      device_manager_->ReleaseDriver(ledger_.GpuHolders(), "berth's agent stands aside");
      rival_seen_at_ = Uptime();
    } else if (!other_plugin_.empty() && Uptime() >= rival_seen_at_ + kRivalsAbsence) {
      other_plugin_.clear();
      recovered_ = false;  // The other device plugin has allocated cards meanwhile.
      return;
    }
    if (other_plugin_.empty()) {
      SyncCards();
    } else {
      plugins_.clear();
    }
    next_look_ = Uptime() + (device_manager_->is_working() ? kLookSoon : kLookEvery);
    if (was_followed_ && !is_watched()) ledger_.ForgetServed();
    changed_ = false;
    was_followed_ = is_watched();
    AgentReport report{WhyUnready(), publisher_.gpu_node()["metadata"]["generation"].AsInt()};
    if (std::exchange(unready_, report.unready) != report.unready)
      LogInfo(unready_.empty() ? "ready" : "not ready: " + unready_);
    const Arrivals arrivals = ReadArrivals(publisher_.gpu_node());
    const auto is_ready = [&](const std::string& ticket) -> Result<bool> {
      if (!unready_.empty()) return Fail("{}", unready_);
      if (refusals_.contains(ticket)) return Fail("{}", refusals_.at(ticket));
      return device_manager_->IsReady(arrivals.at(ticket).cards,
                                      devices::UsesCdi(device_manager_->node().sharing.list_strategy));
    };
    bind_acks_.Answer(arrivals, is_ready, report);
    for (const auto& [id, pod] : ledger_.all()) {
      if (pod.is_foreign_pod && pod.holds()) report.foreign_pods.push_back({id, pod.uid, pod.cards});
      for (const auto& [uid, message, evict] : device_manager_->overuses()) {
        if (uid == pod.uid) report.overuses.push_back({id, uid, message, evict});
      }
    }
    Value object = device_manager_->Describe();
    object.At("status").Erase("allocatable");  // The Node object already reports this.
    WriteAgentReport(report, object);
    publisher_.SetStatus(other_plugin_.empty() || !publisher_.gpu_node().is_null() ? object["status"] : Value());
    publisher_.SetLabels(other_plugin_.empty() ? std::optional(device_manager_->node().labels) : std::nullopt);
  }

  AgentOptions options_;
  kube::Session& session_;
  devices::PodResources kubelet_;
  Publisher publisher_;
  DeviceLedger ledger_;
  MpsTerminator mps_terminator_;
  runtime::TerminalWatch terminals_;
  manifest::GpuFiles files_;
  GpuConfig config_;
  std::optional<devices::DeviceManager> device_manager_;
  std::optional<AllocateHandler> allocate_handler_;
  std::optional<devices::RdmaPlugin> rdma_;
  BindAcks::Plugins plugins_;
  BindAcks bind_acks_{kubelet_, plugins_};
  std::list<kube::Reflector> reflectors_;
  StringMap refusals_;
  std::string other_plugin_;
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
  const auto session = BERTH_TRY(kube::Session::Open(options.cluster));
  const std::string address = options.listen;
  Agent agent(std::move(options), *session);
  kube::TokenGate gate(*session, "berth-agent");
  const auto port =
      BERTH_TRY(net::ServeScrapers(session->loop(), address,
                                   {{monitoring::kReadingsRoute, [&] { return agent.Readings(); }},
                                    {monitoring::kMemoryRoute, [&] { return agent.ReadHostMemory(); }},
                                    {monitoring::kTerminalsRoute, [&] { return agent.LookAtTerminals(); }}},
                                   std::bind_front(&kube::TokenGate::Check, &gate)));
  bool stopping = false;
  session->loop().Watch(signals.get(), EPOLLIN,
                        [&](std::uint32_t /*events*/) { stopping |= TakeSignal(signals) != 0; });
  while (!stopping && !agent.is_outdated()) session->loop().Turn(agent.Step());
  agent.Stop();
  LogInfo(agent.is_outdated() ? "stopped, to start again with the new driver" : "stopped");
  return {};
}

}  // namespace berth::agent
