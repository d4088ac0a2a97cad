#include "scheduler/pod_constraints_cache.h"

namespace berth::scheduler {

std::string PackLabels(const Value& pod) {
  const Value& labels = pod["metadata"]["labels"];
  std::string packed;
  for (size_t i = 0; i < labels.keys().size(); ++i)
    packed.append(labels.keys()[i].name).append("=").append(labels.items()[i].text()).append("\n");
  packed.shrink_to_fit();
  return packed;
}

Labels UnpackLabels(std::string_view packed) {
  Labels labels;
  for (const std::string& line : Split(packed, '\n')) {
    if (const size_t equals = line.find('='); equals != std::string::npos)
      labels.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return labels;
}

bool PodConstraintsCache::Note(const PodConstraints& asked, const Labels* only) {
  if (!asked.has_terms()) return false;
  const size_t known = keys_.size();
  const auto add = [&](const auto& terms) {
    for (const auto& term : terms) {
      for (const Requirement& requirement : term.selector.value_or(Selector{})) {
        if (only == nullptr || only->contains(requirement.key)) keys_.insert(requirement.key);
      }
    }
  };
  add(asked.affinity);
  add(asked.anti_affinity);
  add(asked.spreads);
  return !std::exchange(any_term_, true) || keys_.size() > known;
}

SharedPodConstraints PodConstraintsCache::Of(const PodConstraints& asked, const std::string& ns,
                                             std::string_view packed_labels, std::vector<Attachment> volumes) const {
  if (!any_term_ && asked.ports.empty() && volumes.empty()) return {};
  PodConstraints constraints = asked;
  constraints.ns = ns;
  constraints.volumes = std::move(volumes);
  constraints.labels = UnpackLabels(packed_labels);
  std::erase_if(constraints.labels, [&](const auto& label) { return !keys_.contains(label.first); });
  if (!last_ || *last_ != constraints) last_ = SharedPodConstraints(std::move(constraints));
  return last_;
}

}  // namespace berth::scheduler
