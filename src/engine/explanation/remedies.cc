#include "engine/explanation/remedies.h"

#include <algorithm>
#include <functional>

#include "engine/explanation/diagnosis.h"

namespace berth::engine {
namespace {

class Remedies {
 public:
  Remedies(ClusterState& cluster, const PendingWorkload& pending, const Strings& queues)
      : cluster_(cluster), pending_(pending), queues_(queues), workload_(Reassemble(pending)) {
    workload_.id += " changed";
    workload_.arrival = kSaturated;
    workload_.since = cluster.now;
  }

  std::vector<Remedy> Find() {
    TryFewerCards();
    TrySmallerShare();
    TryLess(kCpu, kMilli);
    TryLess(kMemory, Mebibytes(1024).value);
    TryFewerPods();
    TryTimeLimit();
    Try({"gpu-link"}, 0.3, EachDemand([](Demand& demand) { demand.link = Link::kSystem; }));
    const bool names_topology = std::ranges::any_of(
        workload_.pod_sets, [](const PodSet& set) { return set.demand.fabric && set.demand.fabric->binds(); });
    Try({names_topology ? "topology" : "span-fabrics"}, 0.6,
        EachDemand([](Demand& demand) { demand.fabric = TopologyRequest{.unconstrained = true}; }));
    TryOtherQueues();
    Try({"nodeSelector"}, 0.7, EachDemand([](Demand& demand) {
          demand.rules.selector.clear();
          demand.rules.affinity.clear();
          demand.rules.gpu_models.clear();
        }));
    std::ranges::stable_sort(found_, {}, [](const auto& entry) { return entry.first; });
    std::vector<Remedy> remedies;
    remedies.reserve(found_.size());
    for (auto& [size, remedy] : found_) remedies.push_back(std::move(remedy));
    return remedies;
  }

 private:
  using Edit = std::function<void(Workload&)>;

  static Edit EachDemand(std::function<void(Demand&)> edit) {
    return [edit = std::move(edit)](Workload& workload) {
      for (PodSet& set : workload.pod_sets) edit(set.demand);
    };
  }

  [[nodiscard]] std::int64_t Largest(const std::function<std::int64_t(const Demand&)>& measure) const {
    std::int64_t largest = 0;
    for (const PodSet& set : workload_.pod_sets) largest = std::max(largest, measure(set.demand));
    return largest;
  }

  bool WouldStart(const Edit& edit) {
    Workload changed = workload_;
    edit(changed);
    cluster_.maintenance.Fit(changed, cluster_.now);
    PendingWorkload& added = cluster_.waiting.Add(PendingQueue::Split(std::move(changed)));
    const bool starts = !WhyWaiting(cluster_, added, &pending_);
    cluster_.waiting.Remove(added);
    return starts;
  }

  // `size` says how large a change it is, from 0 to 1.
  bool Try(Remedy remedy, double size, const Edit& edit) {
    if (WouldStart([](Workload& /*same*/) {}) || !WouldStart(edit)) return false;
    found_.emplace_back(size, std::move(remedy));
    return true;
  }

  // Finds the largest multiple of `step` below `asked` with which the workload would start.
  void Shrink(const std::string& setting, std::int64_t asked, std::int64_t step,
              const std::function<Edit(std::int64_t)>& edit, const std::function<std::string(std::int64_t)>& format) {
    std::int64_t starts = 0;
    for (std::int64_t waits = (asked - 1) / step + 1; starts + 1 < waits;) {
      const std::int64_t middle = starts + (waits - starts) / 2;
      (WouldStart(edit(middle * step)) ? starts : waits) = middle;
    }
    const std::int64_t value = starts * step;
    if (value > 0)
      Try({setting, format(value)}, 1 - static_cast<double>(value) / static_cast<double>(asked), edit(value));
  }

  static std::string Plain(std::int64_t number) { return std::to_string(number); }

  void TryFewerCards() {
    Shrink(
        "gpus", Largest([](const Demand& demand) { return demand.cards; }), 1,
        [](std::int64_t most) {
          return EachDemand([=](Demand& demand) { demand.cards = std::min(demand.cards, most); });
        },
        Plain);
  }

  void TrySmallerShare() {
    const auto set_share = [](Share share) {
      return EachDemand([=](Demand& demand) { demand.share = demand.cards > 0 ? share : demand.share; });
    };
    const std::int64_t bytes = Largest([](const Demand& demand) { return demand.share.memory.value; });
    const std::int64_t milli = Largest([](const Demand& demand) { return demand.share.fraction.value; });
    if (bytes > 0) {
      Shrink(
          "gpu-memory", bytes, Mebibytes(bytes > Mebibytes(4096).value ? 1024 : 128).value,
          [&](std::int64_t most) { return set_share({.memory = {most}}); },
          [](std::int64_t most) { return FormatQuantity(kMemory, most); });
    } else if (milli > 0 || Largest([](const Demand& demand) { return demand.cards; }) == 1) {
      Shrink(
          "gpu-fraction", milli > 0 ? milli : kMilli, 50,
          [&](std::int64_t most) { return set_share({.fraction = {most}}); },
          [](std::int64_t most) { return FormatAmount(kGpu, most); });
    }
  }

  void TryLess(const char* resource, std::int64_t step) {
    const auto cap = [=](std::int64_t most) {
      return EachDemand([=](Demand& demand) {
        if (AmountOf(demand.resources, resource) > most) demand.resources[resource] = most;
      });
    };
    Shrink(resource, Largest([=](const Demand& demand) { return AmountOf(demand.resources, resource); }), step, cap,
           [=](std::int64_t most) { return FormatQuantity(resource, most); });
  }

  void TryFewerPods() {
    if (workload_.pod_sets.size() != 1) return;
    Shrink(
        "pods", std::ssize(pending_.pods), 1,
        [](std::int64_t count) { return [=](Workload& workload) { workload.pod_sets[0].pods.resize(count); }; }, Plain);
  }

  // Finds the longest time limit that lets the workload backfill past reservations or end before maintenance, less some
  // time to resubmit it.
  void TryTimeLimit() {
    std::set<Duration, std::greater<>> limits;
    std::vector<Duration> windows;
    for (const Reservation& reservation : cluster_.holds.reservations)
      windows.push_back(reservation.until - cluster_.now);
    for (const Time start : cluster_.maintenance.starts()) windows.push_back(start - cluster_.now - workload_.grace);
    for (const Duration window : windows) {
      limits.insert(window < std::chrono::minutes(3)
                        ? Duration(window / Seconds(20) * Seconds(10))
                        : std::chrono::floor<std::chrono::minutes>(window) - std::chrono::minutes(1));
    }
    for (Duration limit : limits) {
      if (limit >= std::chrono::days(1)) limit = std::chrono::floor<std::chrono::hours>(limit);
      if (limit <= Duration(0) || workload_.is_service) return;
      if (Try({"time", FormatDuration(limit)}, 0.2, [=](Workload& workload) { workload.limit = limit; })) return;
    }
  }

  void TryOtherQueues() {
    constexpr int kMaxNamed = 2;
    int named = 0;
    for (const std::string& name : queues_) {
      if (named < kMaxNamed && Try({"queue", name}, 0.55, [&](Workload& workload) { workload.queue = name; })) ++named;
    }
  }

  ClusterState& cluster_;
  const PendingWorkload& pending_;
  const Strings& queues_;
  Workload workload_;
  std::vector<std::pair<double, Remedy>> found_;
};

}  // namespace

std::vector<Remedy> FindRemedies(ClusterState& cluster, const PendingWorkload& pending, const Strings& queues) {
  return Remedies(cluster, pending, queues).Find();
}

}  // namespace berth::engine
