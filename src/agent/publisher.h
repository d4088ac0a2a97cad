// Writes the agent's GpuNode status and its Node's labels. Each write carries the full desired state, and is retried
// until it succeeds.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kube/api.h"
#include "model/selector.h"

namespace berth::agent {

class Publisher {
 public:
  // The session must outlive it.
  Publisher(kube::Session& session, std::string node) : api_(session, 2), name_(std::move(node)) {}

  // Both take the object, or null once it is gone.
  void ObserveNode(const Value* node);
  void ObserveGpuNode(const Value* gpu_node);

  void SetStatus(Value status) { status_ = std::move(status); }
  // Sets the Node's GPU labels, and removes the other labels that berth manages. nullopt leaves all labels unchanged.
  void SetLabels(std::optional<Labels> labels) { wanted_labels_ = std::move(labels); }
  void Step();

  [[nodiscard]] const Labels& node_labels() const { return node_labels_; }
  // The node's GpuNode; null if there is none.
  [[nodiscard]] const Value& gpu_node() const { return gpu_node_; }
  [[nodiscard]] bool has_published() const { return !published_.is_null(); }
  [[nodiscard]] bool is_up_to_date() const { return published_ == status_; }

 private:
  void Write(kube::ApiCall call, std::function<void(const Value&)> then);

  kube::Api api_;
  std::string name_;
  std::string node_uid_;
  Labels node_labels_;
  Value gpu_node_;
  Value status_;
  Value published_;
  std::optional<Labels> wanted_labels_;
  std::string last_error_;
  Duration next_write_{};
  Duration next_labelling_{};
};

}  // namespace berth::agent
