// Fills in {{$...}}. A text is read once from left to right, so a value is never taken for a placeholder.
#pragma once

#include "api/field.h"
#include "pipelines/compiled/ports.h"

namespace berth::pipelines {

// Errors are reported at the field. Nothing is returned after an error, or if a value is not known yet.
class Filler {
 public:
  // `facts` maps placeholder names, such as pipeline_job_name, to values. Only a container has an `executor_input`. All
  // arguments must outlive the Filler.
  Filler(const Ports& inputs, const StringMap& facts, const Value* executor_input = nullptr)
      : inputs_(inputs), facts_(facts), executor_input_(executor_input) {}

  [[nodiscard]] std::optional<std::string> Text(const Field& field) const;
  // Fills in every string in `value`, at any depth.
  [[nodiscard]] std::optional<Value> Tree(const Field& field, Value value) const;
  // Word() and Words() escape $ for a pod spec: Kubernetes expands only a $(NAME) written in the pipeline itself.
  [[nodiscard]] std::optional<std::string> Word(const Field& field) const;
  // Fills in a command or its arguments, expanding Concat and IfPresent.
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
