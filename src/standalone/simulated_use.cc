#include "standalone/simulated_use.h"

#include <algorithm>
#include <cmath>

#include "manifest/core/usage_annotations.h"

namespace berth::standalone {
namespace {

constexpr double kIdleWatts = 60;
constexpr double kIdleCelsius = 30;

}  // namespace

void SimulatedUse::Observe(const ObjectKey& key, const Value* object) {
  labels_.erase(key);
  for (const char* label : {manifest::kSimulatedComputeLabel, manifest::kSimulatedMemoryLabel}) {
    if (object != nullptr && !LabelOf(*object, label).empty()) labels_[key][label] = LabelOf(*object, label);
  }
}

// The owner's label takes precedence, since a notebook's pod has only an older copy of the notebook's labels.
double SimulatedUse::PercentOf(const char* label, const monitoring::UsageSession& session, const Node& node) const {
  const auto percent = [](const std::string& text) {
    return ParseInt(text) ? static_cast<double>(*ParseInt(text)) : NAN;
  };
  for (const ObjectKey* key : {&session.owner, &session.pod}) {
    if (const auto own = labels_.find(*key); own != labels_.end() && own->second.contains(label))
      return percent(own->second.at(label));
  }
  return node.labels.contains(label) ? percent(node.labels.find(label)->second) : 0;
}

void SimulatedUse::Sample(const monitoring::HeldJobs& jobs, const engine::Fleet& fleet, Time now,
                          monitoring::Readings& readings) const {
  for (const engine::NodeState* state : fleet.nodes()) {
    NodeReading& reading = readings[state->node->name] = {now, NodeReading::Origin::kSimulated};
    for (const Card& card : state->node->cards) {
      const int index = static_cast<int>(reading.cards.size());
      reading.cards.push_back({card.uuid, index, card.product, card.bus_id, fmt::format("nvidia{}", index), 0, 0,
                               static_cast<double>(card.memory.value)});
    }
  }
  for (const auto& [id, job] : jobs) {
    for (const auto& [run, session] : job.sessions) {
      const engine::NodeState* state = fleet.Find(session.node);
      if (state == nullptr) continue;
      const double compute = PercentOf(manifest::kSimulatedComputeLabel, session, *state->node);
      const double memory =
          std::isnan(compute) ? NAN : PercentOf(manifest::kSimulatedMemoryLabel, session, *state->node);
      std::vector<CardReading>& cards = readings.at(session.node).cards;
      for (const monitoring::HeldPart& part : session.parts) {
        const auto card = std::ranges::find(cards, part.uuid, &CardReading::uuid);
        if (card == cards.end()) continue;
        card->pods.push_back(
            {session.uid, part.is_instance ? compute : compute * part.gpus, std::round(part.memory * memory / 100)});
        card->compute += compute * part.gpus;
        card->memory += card->pods.back().memory;
      }
    }
  }
  for (auto& [node, reading] : readings) {
    for (CardReading& card : reading.cards)
      std::tie(card.watts, card.celsius) = std::pair(kIdleWatts + 3 * card.compute, kIdleCelsius + card.compute / 2);
  }
}

}  // namespace berth::standalone
