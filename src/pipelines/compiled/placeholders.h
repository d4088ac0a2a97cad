// Fills in {{$...}}. A text is read once from left to right, so a value is never taken for a placeholder.
#pragma once

#include "api/field.h"
#include "pipelines/compiled/ports.h"

namespace berth::pipelines {

// Faults are reported at the field. Nothing is returned after one, or if a value is not known yet.
class Filler {
 public:
  // `facts` are by their names in a placeholder, such as pipeline_job_name. Only a container has an `executor_input`.
  // All must outlive it.
  Filler(const Ports& inputs, const StringMap& facts, const Value* executor_input = nullptr)
      : inputs_(inputs), facts_(facts), executor_input_(executor_input) {}

  [[nodiscard]] std::optional<std::string> Text(const Field& field) const;
  // Every string in it, at any depth.
  [[nodiscard]] std::optional<Value> Tree(const Field& field, Value value) const;
  // These are for a pod, where only a $(NAME) that the pipeline itself has is left for Kubernetes to expand.
  [[nodiscard]] std::optional<std::string> Word(const Field& field) const;
  // A command or its arguments, with Concat and IfPresent.
  [[nodiscard]] Strings Words(const Field& list) const;

 private:
  using Found = Result<std::optional<std::string>>;

  [[nodiscard]] std::optional<std::string> Fill(const Field& field, std::string_view text, bool for_pod) const;
  [[nodiscard]] Found Look(std::string_view path) const;
  [[nodiscard]] Found LookAtPort(const Strings& parts) const;
  void AddWords(const Field& field, const Value& item, Strings& words) const;

  const Ports& inputs_;
  const StringMap& facts_;
  const Value* executor_input_;
};

// The keys in `a.b['c'].d`; nothing if it is no such path.
std::optional<Strings> SplitPath(std::string_view path);

}  // namespace berth::pipelines
