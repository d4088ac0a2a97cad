#include "simulation/plan.h"

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/settings.h"
#include "manifest/checks.h"
#include "report/overview.h"

namespace berth {
namespace {

Result<int> Run(const Arguments& arguments) {
  const Settings settings = BERTH_TRY(SettingsOf(arguments));
  const auto now = arguments.Has("at") ? ParseTime(arguments.Get("at")) : SystemClock().Now();
  if (!now) return WrongCall("--at is not a time; write it as 2026-01-31T09:30:00Z");
  Findings findings;
  const Loaded loaded = Load(BERTH_TRY(ReadSources(arguments)), BERTH_TRY(NamespaceOf(arguments)), findings);
  const bool plannable = loaded.parsed && CheckManifests(loaded.manifests, {}, findings);
  PrintFindings(findings.Lines());
  if (!plannable) return kRefused;
  if (!loaded.skipped.empty()) Tell(DescribeSkipped(loaded));
  const Value plan = MakePlan(loaded, settings, *now);
  if (!PrintStructured(arguments, plan)) Print(FormatPlan(plan));
  return kDone;
}

}  // namespace

Command PlanCommand() {
  return {"plan",
          "Show what berth would do now with the objects in files; it needs no server",
          "-f FILE... [OPTIONS]",
          "  berth plan -f examples/fleet.yaml -f examples/jobs.yaml\n"
          "  kubectl get nodes,pods,jobs -A -o yaml | berth plan -f - -f queues.yaml -o json\n",
          {kFilesOption,
           kOutputOption,
           kNamespaceOption,
           {"--at", "TIME", "The time to plan for, which says how long jobs have waited (default: now)"},
           kPolicyOption,
           kReserveOption},
          Command::Takes::kWords,
          Run};
}

}  // namespace berth
