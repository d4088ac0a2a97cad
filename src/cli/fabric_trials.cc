#include "cli/fabric_trials.h"

#include <poll.h>
#include <sys/mman.h>

#include "cli/job_from_flags.h"
#include "cli/log_printer.h"
#include "cli/submission.h"
#include "cli/targets.h"
#include "controller/certificate.h"
#include "manifest/core/pod_additions.h"
#include "manifest/core/selectors.h"
#include "model/fabric.h"
#include "model/feature_discovery.h"
#include "model/supply.h"
#include "nettest/nccl_log.h"
#include "report/workload_state.h"

namespace berth::cli {
namespace {

constexpr const char* kLaunchScript =
#include "nccl-launch.sh.inc"
    ;

Result<std::string> ReadOutput(const client::Address& address, const std::vector<Value>& pods) {
  const Fd file(memfd_create("output", MFD_CLOEXEC));
  const auto printer = LogPrinter::For(address, {.fd = file.get()});
  for (const Value& pod : pods) {
    BERTH_TRY(printer->Open(pod));
    BERTH_TRY(printer->Finish());
  }
  lseek(file.get(), 0, SEEK_SET);
  return ReadAll(file.get(), "the test's output", 256 * kMebibyte);
}

std::string LastLineOf(std::string_view output) {
  output = Trim(output);
  return output.empty() ? "" : "; its last line is " + std::string(output.substr(output.rfind('\n') + 1, 200));
}

}  // namespace

std::int64_t FabricTrials::GpusOf(const Strings& set) const {
  std::int64_t least = kSaturated;
  for (const std::string& name : set) least = std::min(least, AmountOf(nodes_.at(name).allocatable, kGpu) / kMilli);
  return ParseInt(arguments_.Get("gpus")).value_or(least);
}

void FabricTrials::Confine(Value& pod, const Strings& set) const {
  Strings hosts;
  std::set<std::string> taints{kFabricLabel, kPreemptibleLabel};
  for (const std::string& name : set) {
    const Node& node = nodes_.at(name);
    hosts.push_back(node.labels.contains(kHostnameLabel) ? node.labels.at(kHostnameLabel) : name);
    // The test tolerates a cordon, since nodes are usually cordoned while they are tested.
    for (const Taint& taint : node.taints) {
      if (taint.key == kCordonTaint || !taint.key.starts_with("node.kubernetes.io/")) taints.insert(taint.key);
    }
  }
  manifest::RequireOfNodes(pod,
                           Value::Map({{"key", kHostnameLabel}, {"operator", "In"}, {"values", Value::Of(hosts)}}));
  for (const std::string& key : taints) pod.At("spec").At("tolerations").Append(manifest::WriteToleration({key, true}));
  manifest::AddVariable(pod, "BERTH_TEST_NODES", Join(set, ","));
}

Result<Value> FabricTrials::Submit(const Strings& set) {
  Arguments arguments = arguments_;
  const std::string name = MakeUpName("fabric-test-");
  const bool needs_key = arguments.command.empty() && set.size() > 1;
  if (arguments.command.empty()) arguments.command = {"sh", "-c", kLaunchScript};
  if (needs_key) arguments.options["secret"].push_back(name);
  arguments.options["name"] = {name};
  arguments.options["nodes"] = {std::to_string(set.size())};
  arguments.options["gpus"] = {std::to_string(GpusOf(set))};
  arguments.options["grace"] = {"5s"};
  arguments.options.try_emplace("time", Strings{"10m"});
  SubmitJobRequest request = BERTH_TRY(RequestFromFlags(arguments));
  Confine(request.job.At("spec").At("template"), set);
  if (needs_key)
    request.secret["BERTH_SSH_KEY"] = BERTH_TRY(controller::MakeCertificate(nullptr, {}, SystemClock().Now(), {})).key;
  Value entry = BERTH_TRY(SubmitJob(client_, arguments, std::move(request)));
  for (const std::string& warning : entry["warnings"].AsStrings()) TellOnce(warning);
  return entry;
}

void FabricTrials::TellOnce(const std::string& message) {
  if (told_.insert(message).second) Tell(message);
}

Result<client::WatchEvent> FabricTrials::AwaitEnd(const Value& entry) {
  client::Watch watch(client_.address(), KeyIn(entry), entry["uid"].text(), client::Watch::Pods::kInclude);
  const std::string title = KeyIn(entry).Title();
  while (true) {
    auto event = BERTH_TRY(watch.Next(Seconds(60), signals_.get()));
    if (pollfd signal{.fd = signals_.get(), .events = POLLIN}; poll(&signal, 1, 0) > 0) return Fail("interrupted");
    if (!event) continue;
    if (event->object.is_null()) return Fail("{} was deleted", title);
    if (HasFinished(event->object)) return std::move(*event);
    const Value& waiting = event->object["status"]["waiting"];
    if (waiting.is_null() || waiting["brief"].IsTrue()) continue;
    const std::string& reason = waiting["reason"].text();
    if (reason == "Invalid" || reason == "NeverFits" || reason.find("Image") != std::string::npos)
      return Fail("the test cannot start ({}): {}", reason, waiting["message"].text());
    TellOnce(title + ": " + report::Explain(event->object, SystemClock().Now()));
  }
}

Result<report::JudgedRun> FabricTrials::Collect(const Value& entry, const Strings& set, nettest::Baseline baseline) {
  auto [job, pods] = BERTH_TRY(AwaitEnd(entry));
  std::erase_if(pods, [&](const Value& pod) {
    return pod["metadata"]["annotations"][kAttemptAnnotation].AsInt() <= job["status"][kEvictions].AsInt();
  });
  const std::string output = BERTH_TRY(ReadOutput(client_.address(), pods));
  const auto could_not_run = [](const Value& pod) {
    return Contains({"126", "127", "128"}, pod["status"]["exitCode"].text());
  };
  if (std::ranges::any_of(pods, could_not_run))
    return Fail("the test cannot run: {}{}", report::CauseOf(job).message, LastLineOf(output));
  const auto runs = nettest::ParseNcclLog(output);
  if (!runs && HasSucceeded(job)) return Fail("the test's output is of no use: {}", runs.error().message);
  baseline.nodes = std::ssize(set);
  baseline.gpus_per_node = GpusOf(set);
  const Labels& labels = nodes_.at(set.front()).labels;
  if (baseline.product.empty() && labels.contains(kProductLabel)) baseline.product = labels.at(kProductLabel);
  report::JudgedRun worst;
  for (nettest::NcclRun run : runs.value_or(std::vector<nettest::NcclRun>{})) {
    if (run.collective.empty()) run.collective = "all_reduce";
    if (nettest::Verdict verdict = nettest::Judge(run, baseline);
        worst.run.collective.empty() || verdict.kind > worst.verdict.kind)
      worst = {"", run, verdict};
  }
  if (!HasSucceeded(job) && worst.verdict.kind != nettest::Verdict::Kind::kWrong)
    worst.verdict = {nettest::Verdict::Kind::kFailed, {}, report::CauseOf(job).message + LastLineOf(output)};
  worst.run.hosts = set;
  worst.run.ranks = baseline.nodes * baseline.gpus_per_node;
  return worst;
}

Result<std::vector<report::JudgedRun>> FabricTrials::Run(const std::vector<Strings>& sets,
                                                         const nettest::Baseline& baseline) {
  std::vector<Value> entries;
  const auto run = [&]() -> Result<std::vector<report::JudgedRun>> {
    for (const Strings& set : sets) entries.push_back(BERTH_TRY(Submit(set)));
    std::vector<report::JudgedRun> results;
    results.reserve(sets.size());
    for (size_t i = 0; i < sets.size(); ++i) results.push_back(BERTH_TRY(Collect(entries[i], sets[i], baseline)));
    return results;
  };
  auto results = run();
  for (const Value& entry : entries) {
    if (const Status deleted = DeleteJob(client_.address(), KeyIn(entry)); !deleted)
      Tell(fmt::format("{} is left: {}", KeyIn(entry).Title(), deleted.error().message));
  }
  return results;
}

}  // namespace berth::cli
