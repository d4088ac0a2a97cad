// Matches GPU readings to the pods that hold the cards, and keeps a time series for each pod and card.
#pragma once

#include "monitoring/backend.h"

namespace berth::monitoring {

class Streams {
 public:
  // `backend` must outlive this object.
  explicit Streams(const MonitorBackend& backend) : backend_(backend) {}

  // Creates a stream for each of the session's cards. `node` may be null.
  void Add(UsageSession& session, const Node* node);
  void Remove(const UsageSession& session);
  // Copies the latest reading into each HeldPart of each session, unless the reading is from before `oldest`.
  void Match(HeldJobs& jobs, const Readings& readings, const engine::Fleet& fleet, Time oldest);
  // Appends a sample to every stream. Call Match() first.
  void Record(const HeldJobs& jobs, const Readings& readings, const engine::Fleet& fleet, Time oldest,
              alarms::Tick tick, const std::function<bool(const std::string&)>& is_warned);
  // Discards all samples. Used when the clock has been set back.
  void Forget();

  [[nodiscard]] const alarms::Subjects& subjects() const { return subjects_; }

 private:
  [[nodiscard]] alarms::Dimensions DimensionsOf(const std::string& node_name, const Node* node,
                                                const std::string& model, const std::string& uuid, int index) const;
  void Describe(const UsageSession& session, const HeldPart& part, const Node* node);
  void RecordFree(const Node& node, const NodeReading* reading, bool is_fresh, const std::set<std::string_view>& held,
                  alarms::Tick tick);

  const MonitorBackend& backend_;
  alarms::Subjects subjects_;
  std::uint64_t version_ = 0;
};

// An alarm subject's id is a UsageLabels::job_id, or this prefix followed by a node's name.
inline constexpr std::string_view kNodeSubject = "node ";

}  // namespace berth::monitoring
