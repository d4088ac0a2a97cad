#include "cli/commands.h"
#include "cli/options.h"
#include "document/yaml.h"
#include "report/terraform.h"
#include "report/terraform_alarms.h"

namespace berth::cli {
namespace {

Result<int> PrintHistory(const Arguments& arguments) {
  const ExportHistoryRequest request{BERTH_TRY(DurationOption(arguments, "since"))};
  const Value reply = BERTH_TRY(BERTH_TRY(Connect(arguments)).Call(request));
  Print(reply["csv"].text());
  const std::int64_t running = reply["runningPods"].AsInt();
  Tell(fmt::format("exported {}{}{}", Count(reply["jobs"].AsInt(), "job"),
                   reply["everyone"].IsTrue() ? "" : " of yours; root exports everyone's",
                   running > 0 ? fmt::format("; {} still running, and taken to end now",
                                             running == 1 ? "1 pod is" : Count(running, "pod") + " are")
                               : ""));
  return kDone;
}

Result<int> PrintTerraform(Arguments arguments) {
  arguments.words.erase(arguments.words.begin());
  if (arguments.Has("since")) return WrongCall("--since is for the history");
  if (!arguments.Has("filename")) return WrongCall("name the files of the NodeGroups and Alarms with -f");
  Findings findings;
  std::vector<manifest::NodeGroup> groups;
  report::HclWriter alarms;
  std::set<std::string> names;
  const Loaded loaded = checks::Load(BERTH_TRY(ReadSources(arguments)), "default", findings);
  if (!loaded.skipped.empty()) Tell(checks::DescribeSkipped(loaded));
  for (const auto& [file, object] : loaded.manifests) {
    findings.SetFile(file);
    const Field field(object, findings);
    if (object["kind"].text() == "Alarm" && !KeyOf(object).name.empty()) {
      report::WriteOciAlarm(alarms, alarms::ReadAlarm(field), field["spec"]);
      if (const std::string name = report::NameInTerraform(KeyOf(object).name); !names.insert(name).second)
        field["metadata"]["name"].Error(
            fmt::format("in Terraform, this and another alarm are both {}; rename one", name));
    }
    if (object["kind"].text() != "NodeGroup") continue;
    manifest::NodeGroup group = manifest::ReadNodeGroup(field);
    if (group.cloud == "oci" || group.cloud == "nebius") {
      groups.push_back(std::move(group));
    } else if (!group.cloud.empty()) {
      field["spec"]["provider"].Warn("this group is left out, since only OCI's and Nebius's have a form in Terraform");
    }
  }
  PrintFindings(findings.Lines());
  if (findings.has_error()) return kRefused;
  const std::string alarm_text = std::move(alarms).Finish();
  if (groups.empty() && alarm_text.empty()) return Fail("the files have no NodeGroup of OCI or Nebius, and no Alarm");
  Print(report::FormatTerraform(groups, alarm_text));
  return kDone;
}

Result<int> RunExport(const Arguments& arguments) {
  if (!arguments.words.empty() && arguments.words.front() == "terraform") return PrintTerraform(arguments);
  if (arguments.Has("filename")) return WrongCall("-f is for `export terraform`");
  if (arguments.words == Strings{"history"}) return PrintHistory(arguments);
  if (arguments.words != Strings{"cluster"}) return WrongCall("say what to export: history, cluster or terraform");
  if (arguments.Has("since")) return WrongCall("--since is for the history");
  const Value reply = BERTH_TRY(BERTH_TRY(Connect(arguments)).Call(ExportClusterRequest{}));
  for (const Value& object : reply["items"].items()) Print("---\n" + ToYaml(object));
  return kDone;
}

}  // namespace

Command ExportCommand() {
  return {"export",
          "Print a server's jobs, or its nodes and queues, for simulate; or node groups and alarms for Terraform",
          "history|cluster|terraform [OPTIONS]",
          "  berth export history --since 30d > jobs.csv\n"
          "  berth export cluster > cluster.yaml\n"
          "  berth simulate --jobs jobs.csv -f cluster.yaml --what-if more-nodes.yaml\n"
          "  berth export terraform -f groups.yaml -f alarms.yaml > gpus.tf\n",
          {{"--since", "DURATION", "Only jobs that ran within this long before now"}, kFilesOption, kStateOption},
          Command::Takes::kWords,
          RunExport};
}

}  // namespace berth::cli
