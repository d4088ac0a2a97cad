#include "pipelines/compiled/outline.h"

#include <set>

namespace berth::pipelines {
namespace {

// Shortens a compiled expression for display, to something like "flip-coin-Output == 'heads'".
std::string Shortened(std::string text) {
  constexpr std::string_view kStart = "inputs.parameter_values['";
  for (size_t at = 0; (at = text.find(kStart)) != std::string::npos;) {
    text.erase(at, kStart.size());
    if (const size_t end = text.find("']", at); end != std::string::npos) text.erase(end, 2);
  }
  constexpr std::string_view kChannel = "pipelinechannel--";
  for (size_t at = 0; (at = text.find(kChannel)) != std::string::npos;) text.erase(at, kChannel.size());
  return text;
}

// Appends the DAG's containers to `flat`, and returns the final ones. `around` describes the task that calls the DAG.
Strings Flatten(const Component& dag, const OutlineTask& around, std::vector<OutlineTask>& flat) {
  std::vector<Strings> ends(dag.tasks.size());
  Strings last;
  for (const size_t place : dag.order) {
    const PipelineTask& task = dag.tasks[place];
    OutlineTask own{(around.path.empty() ? "" : around.path + "/") + task.name, task.title(), around.after,
                    around.notes, around.loop};
    std::set<std::string> after;
    for (const size_t earlier : task.after) after.insert(ends[earlier].begin(), ends[earlier].end());
    if (!after.empty()) own.after.assign(after.begin(), after.end());
    if (task.is_handler()) own.notes.emplace_back("also after a failure");
    if (!task.condition().empty()) own.notes.push_back("if " + Shortened(task.condition()));
    if (!task.loop().is_null()) {
      const Value& items = task.loop()["items"];
      const std::string name = items["inputParameter"].text() + items["inputArtifact"].text();
      own.notes.push_back("for each of " + (name.empty() ? "a list" : Shortened(name)));
      own.loop = own.path;
    }
    ends[place] = task.component->container != nullptr ? Strings{flat.emplace_back(own).path}
                                                       : Flatten(*task.component, own, flat);
    if (task.before.empty()) last.insert(last.end(), ends[place].begin(), ends[place].end());
  }
  return last;
}

}  // namespace

std::vector<OutlineTask> OutlineOf(const Pipeline& pipeline) {
  std::vector<OutlineTask> flat;
  Flatten(pipeline.root(), {}, flat);
  return flat;
}

}  // namespace berth::pipelines
