#include "alarms/alarm.h"
#include "checks/checks.h"
#include "checks/claim_checks.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "pipelines/compiled/checks.h"
#include "simulation/launchers.h"

namespace berth::cli {
namespace {

Value DescribeFindings(const Findings& findings) {
  Value list = Value::List();
  for (const Finding& finding : findings.Sorted()) {
    list.Append(Value::Map({{"file", finding.file},
                            {"line", finding.position.line},
                            {"column", finding.position.column},
                            {"level", finding.level == Level::kError ? "error" : "warning"},
                            {"message", finding.message}}));
  }
  return Value::Map({{"findings", list}});
}

Result<int> RunCheck(const Arguments& arguments) {
  Findings findings;
  const auto values = BERTH_TRY(ReadValues(arguments));
  const bool has_files = arguments.Has("filename") || !arguments.words.empty();
  const bool values_alone =
      values && !has_files && !arguments.Has("live") && !arguments.Has("context") && !arguments.Has("kubeconfig");
  const bool live = !values_alone && IsLive(arguments);
  const Loaded cluster =
      live ? BERTH_TRY(SnapshotOfCluster(arguments, client::SnapshotOf::kSettingsAndNodes)) : Loaded{};
  const bool of_files = !values_alone && (!live || has_files);
  const Loaded loaded =
      of_files ? checks::Load(BERTH_TRY(ReadSources(arguments)), BERTH_TRY(NamespaceOf(arguments)), findings) : cluster;
  checks::CheckContext context = of_files ? client::CheckContextOf(cluster) : checks::CheckContext{};
  context.TakeRuntimes(loaded);
  context.TakeDevices(loaded);
  if (values) context.TakeValues(*values, findings);
  if (checks::CheckManifests(loaded.manifests, std::move(context), findings))
    simulation::CheckLaunchers(loaded, cluster, values, findings);
  checks::CheckClaims(loaded, of_files ? cluster : Loaded{}, findings);
  pipelines::CheckPipelines(loaded, findings);
  alarms::CheckAlarms(loaded, findings);
  if (!PrintStructured(arguments, DescribeFindings(findings))) {
    for (const std::string& line : findings.Lines()) Print(line + "\n");
  }
  if (const std::string unused = checks::DescribeUnused(loaded); !unused.empty()) Tell(unused);
  Tell(fmt::format("checked {}{}: {}, {}", values ? "the values and " : "",
                   Count(std::ssize(loaded.manifests) + std::ssize(loaded.pipelines), "object"),
                   Count(findings.CountOf(Level::kError), "error"),
                   Count(findings.CountOf(Level::kWarning), "warning")));
  return findings.has_error() ? kRefused : kDone;
}

}  // namespace

Command CheckCommand() {
  return {
      "check",
      "Find mistakes within and across files; it needs no server",
      "[-f FILE...] [OPTIONS]",
      "  berth check -f queues.yaml -f profiles.yaml\n"
      "  berth check -f manifests/ --values gpu-operator.yaml -o json\n"
      "  berth check -f job.yaml --live   against a cluster's queues and nodes\n"
      "  berth check                      the cluster's own queues and profiles\n",
      {kFilesOption, kValuesOption, kOutputOption, kNamespaceOption, kLiveOption, kKubeconfigOption, kContextOption},
      Command::Takes::kWords,
      RunCheck};
}

}  // namespace berth::cli
