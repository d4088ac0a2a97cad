#include "simulation/plan.h"

#include "cli/commands.h"
#include "cli/options.h"
#include "manifest/checks.h"
#include "report/overview.h"

namespace berth {
namespace {

Result<int> Run(const Arguments& arguments) {
  Findings findings;
  const Loaded loaded = Load(BERTH_TRY(ReadSources(arguments)), BERTH_TRY(NamespaceOf(arguments)), findings);
  const bool plannable = loaded.parsed && CheckManifests(loaded.manifests, {}, findings);
  PrintFindings(findings.Lines());
  if (!plannable) return kRefused;
  if (!loaded.skipped.empty()) Tell(DescribeSkipped(loaded));
  const Value plan = MakePlan(loaded);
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
          {kFilesOption, kOutputOption, kNamespaceOption},
          Command::Takes::kWords,
          Run};
}

}  // namespace berth
