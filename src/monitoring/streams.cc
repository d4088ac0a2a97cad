#include "monitoring/streams.h"

#include <algorithm>
#include <unordered_map>

#include "scheduler/scheduling_info.h"

namespace berth::monitoring {
namespace {

double FaultOf(const Node* node, const std::string& uuid) {
  for (size_t i = 0; node != nullptr && i < node->cards.size(); ++i) {
    if (node->cards[i].uuid == uuid) return node->cards[i].fault.empty() ? 0 : 1;
  }
  return NAN;
}

std::string StreamKeyOf(const UsageSession& session, const HeldPart& part) {
  return fmt::format("{} {}", session.usage_labels.run, &part - session.parts.data());
}

// The session's part on this card. If berth knows only a GPU count, that is the first part with no reading yet.
HeldPart* PartFor(UsageSession& session, const CardReading& card) {
  const auto found = std::ranges::find_if(session.parts, [&](const HeldPart& part) {
    return session.is_counted ? part.use.pod.empty() : part.uuid == card.uuid;
  });
  return found == session.parts.end() ? nullptr : &*found;
}

void Take(HeldPart& part, const CardReading& card, const PodReading& pod) {
  part.use = pod;
  part.watts = card.watts;
  part.celsius = card.celsius;
  // dcgm-exporter attributes a shared device's whole use to one of its pods, so only a zero can be trusted.
  if (pod.is_of_device && part.is_slot) part.use = {pod.pod, pod.compute == 0 ? 0 : NAN};
  if (!(part.memory > 0)) part.memory = part.is_instance ? pod.memory_total : card.memory_total;
}

}  // namespace

alarms::Dimensions Streams::DimensionsOf(const std::string& node_name, const Node* node, const std::string& model,
                                         const std::string& uuid, int index) const {
  return {{"node", node_name},
          {"resourceDisplayName", node_name},
          {"resourceId", backend_.ResourceIdOf(node_name)},
          {"resourceId", node_name},
          {"model", model},
          {"uuid", uuid},
          {"gpuId", index < 0 ? "" : std::to_string(index)},
          {"shape", LabelIn(node, "node.kubernetes.io/instance-type")},
          {"availabilityDomain", LabelIn(node, "topology.kubernetes.io/zone")}};
}

void Streams::Describe(const UsageSession& session, const HeldPart& part, const Node* node) {
  const history::UsageLabels& of = session.usage_labels;
  alarms::Dimensions& dimensions = part.stream->dimensions =
      DimensionsOf(session.node, node, of.model, part.uuid, part.index);
  dimensions.insert(dimensions.end(), {{"queue", of.queue},
                                       {"queue", session.local_queue},
                                       {"namespace", of.ns},
                                       {"job", session.owner.name},
                                       {"job", of.job},
                                       {"pod", session.pod.name},
                                       {"user", of.user},
                                       {"profile", session.profile.name}});
  std::erase_if(dimensions, [](const auto& dimension) { return dimension.second.empty(); });
  subjects_.at(of.job_id).version = ++version_;
}

void Streams::Add(UsageSession& session, const Node* node) {
  for (HeldPart& part : session.parts) {
    part.stream = &subjects_[session.usage_labels.job_id].streams[StreamKeyOf(session, part)];
    Describe(session, part, node);
  }
}

void Streams::Remove(const UsageSession& session) {
  alarms::Subject& subject = subjects_.at(session.usage_labels.job_id);
  for (const HeldPart& part : session.parts) subject.streams.erase(StreamKeyOf(session, part));
  subject.version = ++version_;
  if (subject.streams.empty()) subjects_.erase(session.usage_labels.job_id);
}

void Streams::Match(HeldJobs& jobs, const Readings& readings, const engine::Fleet& fleet, Time oldest) {
  std::unordered_map<std::string, UsageSession*> by_pod;
  for (auto& [id, job] : jobs) {
    for (auto& [run, session] : job.sessions) {
      by_pod[session.uid] = by_pod[scheduler::PodId(session.pod)] = &session;
      for (HeldPart& part : session.parts)
        std::tie(part.use, part.watts, part.celsius) = std::tuple(PodReading{}, NAN, NAN);
    }
  }
  for (const auto& [node, reading] : readings) {
    for (const CardReading& card : reading.cards) {
      for (const PodReading& pod : card.pods) {
        const auto holder = by_pod.find(pod.pod);
        if (reading.time < oldest || holder == by_pod.end() || holder->second->node != node) continue;
        HeldPart* part = PartFor(*holder->second, card);
        if (part == nullptr) continue;
        Take(*part, card, pod);
        if (std::exchange(part->uuid, card.uuid) == card.uuid) continue;
        part->index = card.index;
        Describe(*holder->second, *part, NodeNamed(fleet, node));
      }
    }
  }
}

void Streams::RecordFree(const Node& node, const NodeReading* reading, bool is_fresh,
                         const std::set<std::string_view>& held, alarms::Tick tick) {
  std::map<std::string_view, CardReading> listed;
  for (size_t i = 0; i < node.cards.size(); ++i) {
    if (!held.contains(node.cards[i].uuid))
      listed[node.cards[i].uuid] = {.index = static_cast<int>(i), .model = node.cards[i].product};
  }
  for (size_t i = 0; reading != nullptr && i < reading->cards.size(); ++i) {
    const CardReading& card = reading->cards[i];
    if (!held.contains(card.uuid))
      listed[card.uuid] = is_fresh ? card : CardReading{.index = card.index, .model = card.model};
  }
  const std::string id = std::string(kNodeSubject) + node.name;
  if (listed.empty()) return static_cast<void>(subjects_.erase(id));
  alarms::Subject& subject = subjects_[id];
  if (std::erase_if(subject.streams, [&](const auto& entry) { return !listed.contains(entry.first); }) > 0)
    subject.version = ++version_;
  for (const auto& [uuid, card] : listed) {
    const auto [stream, is_new] = subject.streams.try_emplace(std::string(uuid));
    if (is_new) {
      stream->second.dimensions = DimensionsOf(node.name, &node, card.model, stream->first, card.index);
      std::erase_if(stream->second.dimensions, [](const auto& dimension) { return dimension.second.empty(); });
      subject.version = ++version_;
    }
    stream->second.series.Put(tick, {card.compute, 100 * card.memory / card.memory_total, card.watts, card.celsius,
                                     FaultOf(&node, stream->first), 0});
  }
}

void Streams::Record(const HeldJobs& jobs, const Readings& readings, const engine::Fleet& fleet, Time oldest,
                     alarms::Tick tick, const std::function<bool(const std::string&)>& is_warned) {
  std::set<std::string_view> held;
  for (const auto& [id, job] : jobs) {
    const double warned = is_warned(id) ? 1 : 0;
    for (const auto& [run, session] : job.sessions) {
      const Node* node = NodeNamed(fleet, session.node);
      for (const HeldPart& part : session.parts) {
        held.insert(part.uuid);
        // A pod that is still starting reports no data, so that it does not look stalled.
        const double has_begun = session.has_begun ? 1 : NAN;
        part.stream->series.Put(tick, {has_begun * part.use.compute, has_begun * 100 * part.use.memory / part.memory,
                                       part.watts, part.celsius, FaultOf(node, part.uuid), warned});
      }
    }
  }
  for (auto subject = subjects_.lower_bound(std::string(kNodeSubject));
       subject != subjects_.end() && subject->first.starts_with(kNodeSubject);)
    subject = fleet.Find(subject->first.substr(kNodeSubject.size())) == nullptr ? subjects_.erase(subject)
                                                                                : std::next(subject);
  for (const engine::NodeState* state : fleet.nodes()) {
    const auto reading = readings.find(state->node->name);
    const bool is_read = reading != readings.end();
    RecordFree(*state->node, is_read ? &reading->second : nullptr, is_read && reading->second.time >= oldest, held,
               tick);
  }
}

void Streams::Forget() {
  for (auto& [id, subject] : subjects_) {
    for (auto& [key, stream] : subject.streams) stream.series = {};
  }
}

}  // namespace berth::monitoring
