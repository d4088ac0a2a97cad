// The shape of a compiled Kubeflow pipeline. A component is a container, or a DAG of tasks that each call a component.
// What the tasks pass to each other stays in the tree, for pipelines/compiled/inputs.h.
#pragma once

#include <map>
#include <memory>

#include "api/field.h"

namespace berth::pipelines {

// With each call of a DAG counted apart, and each loop once.
inline constexpr std::int64_t kMaxPipelineTasks = 2000;

struct Component;

struct PipelineTask {
  std::string name;
  const Value* spec = nullptr;
  const Component* component = nullptr;
  std::vector<size_t> after;  // Places in its DAG.
  std::vector<size_t> before;

  [[nodiscard]] const std::string& title() const;
  [[nodiscard]] const std::string& condition() const { return (*spec)["triggerPolicy"]["condition"].text(); }
  // Whether it runs however the tasks before it have ended.
  [[nodiscard]] bool is_handler() const;
  // Its parameterIterator or artifactIterator; null if it is no loop.
  [[nodiscard]] const Value& loop() const;
};

struct Component {
  const Value* spec = nullptr;
  const Value* container = nullptr;  // Null for a DAG.
  const Value* platform = nullptr;   // Its container's part of the Kubernetes section.
  std::vector<PipelineTask> tasks;
  std::map<std::string, size_t, std::less<>> places;  // Of the tasks.
  std::vector<size_t> order;                          // In which each comes after those that it needs.
  std::int64_t size = 1;                              // As for kMaxPipelineTasks.
};

class Pipeline {
 public:
  // Takes the spec of a PipelineRun. Null if its shape has errors; pipelines/compiled/checks.h finds the others.
  static std::unique_ptr<const Pipeline> Read(const Value& spec, Findings& findings);

  [[nodiscard]] const Component& root() const { return root_; }
  [[nodiscard]] bool has_artifacts() const;

 private:
  void ReadComponent(const Field& field, Component& component, Strings& callers, Findings& findings);
  void ReadExecutor(const Field& label, Component& component, Findings& findings) const;
  const Component* Call(const Field& name, Strings& callers, Findings& findings);

  Value spec_;
  Component root_;
  std::map<std::string, Component> components_;
};

Strings NamesIn(const Value& map);

}  // namespace berth::pipelines
