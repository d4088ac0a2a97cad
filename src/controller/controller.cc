#include "controller/controller.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>

#include "base/log.h"
#include "base/process.h"
#include "controller/cluster_cache.h"
#include "controller/installation.h"
#include "controller/missing_definitions.h"
#include "controller/preemption_notices.h"
#include "controller/shared_key.h"
#include "controller/webhook/settings.h"
#include "controller/webhook/webhook.h"
#include "document/json.h"
#include "document/limits.h"
#include "kube/lease.h"
#include "net/metrics_port.h"
#include "scheduler/advisers.h"
#include "scheduler/answers.h"
#include "scheduler/gpu_offers.h"
#include "serving/keys.h"

namespace berth::controller {
namespace {

constexpr Duration kTick(250);
constexpr Seconds kLastWrites(5);
constexpr size_t kMaxReviewValues = 500'000;  // JSON values in one AdmissionReview.

std::string MakeIdentity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{:08x}", host.data(), std::random_device{}());
}

// Limit on the keys of one map in an AdmissionReview: lookups are linear, and anyone in the cluster can send one.
constexpr size_t kMaxKeys = 2000;
bool IsNarrow(const Value& value) {
  return value.keys().size() <= kMaxKeys && std::ranges::all_of(value.items(), IsNarrow);
}

class Controller {
 public:
  Controller(ControllerOptions options, std::shared_ptr<kube::Session> session)
      : options_(std::move(options)), session_(std::move(session)) {}
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  ~Controller() { session_->http().Forget(this); }

  Status Run(const Fd& signals) {
    EventLoop& loop = session_->loop();
    server_ = BERTH_TRY(net::WebServer::Listen(
        loop, options_.listen,
        [this](const net::WebRequest& request, const net::WebServer::Respond& respond) { Route(request, respond); }));
    const auto metrics =
        BERTH_TRY(net::ServeScrapers(loop, options_.metrics, {{"/metrics", [this] { return Metrics(); }}}));
    const std::string& host = options_.advertise;
    lease_.emplace(*session_, ObjectKey{"Lease", options_.ns, kBerth}, MakeIdentity(),
                   fmt::format("{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]", server_->port()),
                   options_.lease_duration);
    installation_.emplace(*session_, *server_, options_.ns, options_.certificate_lifetime, options_.kueue_namespaces);
    key_.emplace(*session_, options_.ns);
    if (options_.runs_models) model_key_.emplace(*session_, options_.ns, serving::kSharedKeySecret);
    definitions_.emplace(*session_, options_.ns);
    installation_->api().LimitWrites([this] { return lease_->time_left(); });
    LogInfo(fmt::format("listening on port {}, for the cluster at {}", server_->port(), session_->config().server));

    bool stopping = false;
    loop.Watch(signals.get(), EPOLLIN, [&](std::uint32_t /*events*/) { stopping |= TakeSignal(signals) != 0; });
    while (!stopping) {
      const bool is_due =
          leader() != nullptr && leader()->informed() && cache_->scheduler().next_wake() <= SystemClock().Now();
      loop.Turn(is_due ? Duration(1) : advisers_.is_idle() ? kTick : scheduler::Advisers::kPollPeriod);
      advisers_.Deliver();
      Step();
    }
    if (leader() != nullptr) leader()->SaveUse();
    // Let writes in flight finish, so that no gang is left half bound.
    const auto is_writing = [&] { return leader() != nullptr && leader()->is_writing(); };
    for (const Duration until = Uptime() + kLastWrites; is_writing() && Uptime() < until;) loop.Turn(kTick);
    const bool at_rest = !is_writing();
    cache_.reset();
    if (at_rest) lease_->Resign();
    loop.Unwatch(signals.get());
    LogInfo("stopped");
    return {};
  }

 private:
  [[nodiscard]] Leader* leader() const { return cache_ ? cache_->leader() : nullptr; }

  void Step() {
    installation_->Step(lease_->held());
    if (lease_->held()) {
      key_->Fill(installation_->api());
      if (model_key_) model_key_->Fill(installation_->api());
      definitions_->Create(installation_->api());
    }
    if (leader() != nullptr && (!lease_->held() || lease_->term() != term_)) {
      LogWarning("no longer leading, since the Lease could not be renewed");
      cache_.reset();
    }
    if (installation_->is_known() && installation_->kueue_is_running() != beside_kueue_) {
      beside_kueue_ = !beside_kueue_;
      if (leader() != nullptr && leader()->is_writing())
        lead_after_ = Uptime() + lease_->time_left();  // Binds in flight may yet succeed.
      LogWarning(beside_kueue_ ? "Kueue is running, so quota, preemption and suspended Jobs are left to it; berth only "
                                 "places the pods that it admits"
                               : "Kueue is no longer running; berth takes over its queues");
      cache_.reset();
    }
    if (!cache_ && !installation_->is_known()) return;
    if (!cache_) {
      cache_.emplace(*session_, options_.ns,
                     scheduler::Scheduler::Options{
                         .origin = scheduler::Scheduler::Origin::kKubernetes,
                         .gpus_need_a_queue = options_.gpus_need_a_queue,
                         .ignores_queues = beside_kueue_,
                         .settings = options_.settings,
                         .why_no_groups =
                             options_.buys_nodes ? "" : "berth may not buy nodes; set the chart's nodeGroups.enabled"});
    }
    if (leader() == nullptr && lease_->held() && Uptime() >= lead_after_) Lead();
    if (leader() != nullptr &&
        std::exchange(installation_version_, installation_->version()) != installation_->version())
      leader()->NoteChange(true);
    if (!lease_->held() && !lease_->holder().empty() && std::exchange(followed_, lease_->holder()) != lease_->holder())
      LogInfo("the leader is " + followed_);
    cache_->Step();
    lease_->SetQuotaKeeper(leader() == nullptr || !leader()->informed() ? "" : beside_kueue_ ? "kueue" : kBerth);
  }

  void Lead() {
    term_ = lease_->term();
    LogInfo("leading");
    const auto serves = [this](const std::string& ns) {
      const auto& namespaces = cache_->scheduler().catalog().policy().namespace_labels;
      return namespaces.contains(ns) && installation_->Serves(namespaces.at(ns));
    };
    cache_->Lead({[this] { return lease_->term() == term_ ? lease_->time_left() : Duration(0); },
                  serves,
                  beside_kueue_,
                  options_.gang_timeout,
                  options_.dead_node_timeout,
                  {options_.buys_nodes, options_.ns, options_.cloud_poll},
                  {options_.runs_notebooks, options_.notebook_deadline, [this] { return key_->text(); }},
                  options_.pipeline_helper,
                  options_.keep_runs_for,
                  options_.ns,
                  options_.start_timeout,
                  {options_.runs_models, options_.ns, [this] { return model_key_->text(); }}});
  }

  net::WebResponse Metrics() {
    Exposition out;
    const bool leads = leader() != nullptr && leader()->informed();
    out.Add({"berth_leader", "1 on the replica that schedules, which alone has the other metrics."}, {}, leads ? 1 : 0);
    if (leads) leader()->metrics().Write(cache_->scheduler(), out);
    return {200, out.Text(), kExpositionType};
  }

  void Route(const net::WebRequest& request, const net::WebServer::Respond& respond) {
    const std::string path = request.path();
    if (path == "/healthz") return respond({200, "{}"});
    if (path == "/api/v1/notices/oci" && request.method == "POST") return notices_.Take(request, respond);
    if (!Contains({"/readyz", "/review", "/api/v1/top", "/api/v1/vacancies", "/api/v1/places"}, path) &&
        !Simulates(path))
      return respond(net::Refusal(404, "there is no such route"));
    if (request.method != (path == "/review" ? "POST" : "GET"))
      return respond(net::Refusal(405, "the route takes another method"));
    if (!cache_ || !cache_->can_review()) return respond(net::Refusal(503, "berth is still reading the cluster"));
    if (path == "/readyz")
      return respond(installation_->is_trusted() ? net::WebResponse{200, "{}"}
                                                 : net::Refusal(503, "it has no certificate yet"));
    if (path != "/review")
      return leader() != nullptr ? Answer(path, net::QueryOf(request.target), respond)
                                 : Forward(request.target, respond);
    const auto review = ParseLimitedJson(request.body, kMaxReviewValues, "managedFields");
    if (!review || !(*review)["request"]["object"].is_map())
      return respond(net::Refusal(400, "this is no AdmissionReview"));
    if (!IsNarrow(*review)) return respond(net::Refusal(413, fmt::format("a map in it has over {} keys", kMaxKeys)));
    if (const auto verdict = ReviewSetting((*review)["request"], key_->text(), beside_kueue_))
      return respond({200, ToJson(*verdict)});
    Value answer = Review(*review, cache_->scheduler());
    if (beside_kueue_)
      answer.At("response").At("warnings").Append("berth: Kueue is running, so berth leaves queues and quota to it");
    respond({200, ToJson(answer)});
  }

  static bool Simulates(const std::string& path) {
    return Contains({"/api/v1/why", "/api/v1/preview", "/api/v1/forecast"}, path);
  }

  // The controller never sees the caller's identity. So `top` names no workload, `why` takes a pod's uid as proof
  // that the caller may read the pod, and a preview takes a UsageToken. These queries are throttled to a fifth of the
  // event loop's time.
  void Answer(const std::string& path, StringMap query, const net::WebServer::Respond& respond) {
    const Duration began = Uptime();
    if (!leader()->informed()) return respond(net::Refusal(503, "berth is still reading the cluster"));
    if (began < answers_again_at_ || (Simulates(path) && advisers_.is_full()))
      return respond(net::Refusal(429, "berth is busy; ask again"));
    scheduler::Scheduler& scheduler = cache_->scheduler();
    Value answer;
    if (path == "/api/v1/top") {
      answer = scheduler::DescribeUse(scheduler.engine(), {}, {});
      answer.At("gpuOffers") = scheduler::DescribeGpuOffers(scheduler);
      answer.At("besideKueue") = beside_kueue_;
    } else if (path == "/api/v1/places") {
      answer = ListPlaces();
    } else if (path == "/api/v1/vacancies") {
      answer = scheduler::DescribeVacancies(scheduler, query["namespace"], Split(query["profiles"], ','));
    } else if (path == "/api/v1/preview") {
      const Value job = ParseJson(query["job"]).value_or(Value());
      const std::string opened = VerifyUsageToken(key_->text(), query["token"], SystemClock().Now());
      if (opened.empty() || job["kind"].text() != "Job" || KeyOf(job).ns != opened)
        return respond(net::Refusal(403, "it takes a Job, and a UsageToken of its namespace"));
      advisers_.Start(
          [preview = scheduler.PreparePreview(job)] { return scheduler::DescribePreview(preview(), false); },
          [respond](const Value& reply) { respond({200, ToJson(reply)}); });
    } else if (path == "/api/v1/forecast") {
      advisers_.Start([foresee = scheduler.PrepareForecast()] { return scheduler::DescribeForecast(foresee()); },
                      [this, respond](Value reply) { respond({200, ToJson(WithoutNames(std::move(reply)))}); });
    } else {
      const ObjectKey pod{"Pod", query["namespace"], query["pod"]};
      const PodRecord* record = leader()->pod_cache().Find(scheduler::PodId(pod));
      if (record == nullptr || record->uid != query["uid"])
        return respond(net::Refusal(404, "berth knows no such pod"));
      advisers_.Start([advise = scheduler.PrepareAdvice(pod)] { return scheduler::DescribeAdvice(advise()); },
                      [respond, wait = scheduler.Explain(pod)](Value reply) {
                        if (wait)
                          reply.At("waiting") =
                              Value::Map({{"reason", ReasonName(wait->reason)}, {"message", wait->message}});
                        respond({200, ToJson(reply)});
                      });
    }
    constexpr Duration kUnnoticed(20);
    answers_again_at_ = Uptime() + 4 * std::max(Uptime() - began - kUnnoticed, Duration(0));
    if (!answer.is_null()) respond({200, ToJson(answer)});
  }

  // Pairs of a hash of a pod's uid and its place in its queue. Only who may read a pod can tell which it is.
  Value ListPlaces() {
    Value places = Value::List();
    for (const auto& [id, place] : cache_->scheduler().engine().FindPlaces()) {
      if (const PodRecord* pod = leader()->pod_cache().Find(id))
        places.Append(Value::List({std::to_string(StableHash(pod->uid)), place}));
    }
    return Value::Map({{"places", std::move(places)}});
  }

  // Each run's pod becomes a hash of its uid, as in ListPlaces().
  Value WithoutNames(Value forecast) {
    for (Value& run : forecast.At("runs").items()) {
      const PodRecord* pod = leader() != nullptr ? leader()->pod_cache().Find(run["pod"].text()) : nullptr;
      run.At("pod") = pod != nullptr ? std::to_string(StableHash(pod->uid)) : "";
      for (const char* name : {"namespace", "job", "user"}) run.At(name) = "";
    }
    return forecast;
  }

  void Forward(const std::string& target, const net::WebServer::Respond& respond) {
    if (lease_->holder_address().empty() || net::QueryOf(target).contains("forwarded"))
      return respond(net::Refusal(503, "berth has no leader at the moment"));
    const net::Transport transport{
        .authority = installation_->authorities(), .address = lease_->holder_address(), .direct = true};
    session_->http().Start({.url = fmt::format("https://{}{}{}forwarded=1", installation_->host(), target,
                                               target.find('?') == std::string::npos ? '?' : '&'),
                            .timeout = Seconds(20),
                            .transport = std::make_shared<const net::Transport>(transport)},
                           this, [respond](net::HttpResponse response) {
                             respond(response.error.empty()
                                         ? net::WebResponse{response.status, std::move(response.body)}
                                         : net::Refusal(503, "berth's leader does not answer: " + response.error));
                           });
  }

  ControllerOptions options_;
  std::shared_ptr<kube::Session> session_;

  std::unique_ptr<net::WebServer> server_;
  PreemptionNoticeHandler notices_{*session_, options_.ns};
  std::optional<kube::Lease> lease_;
  std::optional<SharedKey> key_;
  std::optional<SharedKey> model_key_;
  std::optional<MissingDefinitions> definitions_;
  std::optional<Installation> installation_;
  std::optional<ClusterCache> cache_;
  int term_ = 0;
  int installation_version_ = 0;
  bool beside_kueue_ = false;
  std::string followed_;
  Duration lead_after_{};
  Duration answers_again_at_{};
  scheduler::Advisers advisers_;
};

}  // namespace

Status RunController(ControllerOptions options) {
  const Fd signals = WatchSignals({SIGINT, SIGTERM});
  std::signal(SIGPIPE, SIG_IGN);
  options.settings.hide_other_namespaces = true;
  auto session = BERTH_TRY(kube::Session::Open(options.cluster));
  return Controller(std::move(options), std::move(session)).Run(signals);
}

}  // namespace berth::controller
