#include "engine/explanation/diagnosis.h"

#include <algorithm>

#include "engine/explanation/shortage.h"

namespace berth {
namespace {

// Several flavors often refuse the same need, which is then said once.
std::string Summarize(const Strings& sentences) {
  constexpr size_t kMostShown = 3;
  Strings shown;
  for (const std::string& sentence : sentences) {
    if (shown.size() < kMostShown && !Contains(shown, sentence)) shown.push_back(sentence);
  }
  for (size_t i = 1; i < shown.size(); ++i) {
    const size_t need_ends = shown[0].find("; ");
    if (need_ends != std::string::npos && shown[i].starts_with(shown[0].substr(0, need_ends + 2)))
      shown[i].erase(0, need_ends + 2);
  }
  return Join(shown, "; and ");
}

class Diagnosis {
 public:
  Diagnosis(const Circumstances& at, const ClusterQueue* queue, const std::vector<Batch>& batches)
      : at_(at), queue_(queue), batches_(batches) {}

  std::optional<Wait> Run() {
    Refusals now;
    if (Fits(at_.fleet, at_.ledger, batches_, &now)) return std::nullopt;

    Ledger unused;
    Refusals ever;
    if (!Fits(at_.vacant, unused, batches_, &ever)) {
      Strings sentences = SeatSentences(ever, at_.vacant, Tense::kEver);
      std::ranges::copy(QuotaSentences(ever), std::back_inserter(sentences));
      std::ranges::copy(ever.taints, std::back_inserter(sentences));
      return Wait{Reason::kNeverFits, Summarize(sentences)};
    }

    Refusals with_room;
    if (!Fits(at_.vacant, at_.ledger, batches_, &with_room)) {
      // A flavor whose whole quota is too small is not what it waits for.
      std::erase_if(with_room.quota, [](const QuotaShortage& quota) { return quota.needed > quota.nominal; });
      if (!with_room.quota.empty()) return Wait{Reason::kQuota, Summarize(QuotaSentences(with_room))};
    }

    std::vector<Batch> unlinked = batches_;
    for (Batch& batch : unlinked) batch.demand.link = Link::kSystem;
    const bool only_links = unlinked != batches_ && Fits(at_.fleet, at_.ledger, unlinked, nullptr);
    std::ranges::stable_partition(
        now.seats, [&](const SeatShortage& seats) { return !at_.fleet.Allowed(seats.batch.demand.rules).empty(); });
    Strings sentences = SeatSentences(now, at_.fleet, Tense::kNow);
    if (sentences.empty()) sentences = QuotaSentences(now);
    return Wait{only_links ? Reason::kTopology : Reason::kCapacity, Summarize(sentences)};
  }

 private:
  bool Fits(Fleet& fleet, Ledger& ledger, const std::vector<Batch>& batches, Refusals* refusals) const {
    Trial trial(fleet, ledger);
    return Admit(trial, at_.policy, queue_, batches, refusals);
  }

  [[nodiscard]] Strings QuotaSentences(const Refusals& refusals) const {
    Strings sentences;
    for (const QuotaShortage& shortage : refusals.quota) sentences.push_back(Describe(shortage, queue_->name));
    return sentences;
  }

  Strings SeatSentences(const Refusals& refusals, Fleet& fleet, Tense tense) const {
    std::int64_t pods = 0;
    for (const Batch& batch : batches_) pods += batch.count;
    Strings sentences;
    for (const SeatShortage& shortage : refusals.seats) sentences.push_back(Describe(shortage, pods, fleet, tense));
    return sentences;
  }

  const Circumstances& at_;
  const ClusterQueue* queue_;
  const std::vector<Batch>& batches_;
};

}  // namespace

std::optional<Wait> Diagnose(const Circumstances& at, const ClusterQueue* queue, const std::vector<Batch>& batches) {
  return Diagnosis(at, queue, batches).Run();
}

}  // namespace berth
