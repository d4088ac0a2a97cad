#include "engine/queueing/queue_order.h"

#include <algorithm>

namespace berth::engine {
namespace {

const std::vector<MemberId>& PathOf(const QuotaTree& tree, const QueueHead& queue_head) {
  static const std::vector<MemberId> kNoPath{kNone};
  return queue_head.sub_queue->queue == kNone ? kNoPath : tree.member(queue_head.sub_queue->queue).path;
}

// Whether `a` goes before `b`. They are the best heads of sibling subtrees at `depth`, or of one queue's sub-queues.
bool Beats(const QuotaTree& tree, const QueueHead& a, const QueueHead& b, size_t depth) {
  if (a.sub_queue->of_guests != b.sub_queue->of_guests) return b.sub_queue->of_guests;
  if (a.sub_queue->queue == b.sub_queue->queue) {
    if (a.past_use != b.past_use) return a.past_use < b.past_use;
    if (a.pending->about.priority == b.pending->about.priority && a.past_use_of_user != b.past_use_of_user)
      return a.past_use_of_user < b.past_use_of_user;
  } else if (depth > 0 && !a.shares.empty()) {
    const auto standing = [&](const QueueHead& of) {
      return std::pair(of.borrow_level > tree.member(PathOf(tree, of)[depth]).height, of.shares[depth]);
    };
    if (standing(a) != standing(b)) return standing(a) < standing(b);
  } else if (a.borrow_level != b.borrow_level) {
    return a.borrow_level < b.borrow_level;
  }
  return QueueKey(*a.pending) < QueueKey(*b.pending);
}

// The best of the queue heads, whose cohort paths must be equal above `depth`.
QueueHead& ChooseBelow(const QuotaTree& tree, std::span<QueueHead> queue_heads, size_t depth) {
  const bool one_queue = depth == PathOf(tree, queue_heads.front()).size();
  QueueHead* best = nullptr;
  for (size_t first = 0, last = 1; first < queue_heads.size(); first = last++) {
    while (!one_queue && last < queue_heads.size() &&
           PathOf(tree, queue_heads[last])[depth] == PathOf(tree, queue_heads[first])[depth]) {
      ++last;
    }
    QueueHead& winner =
        last - first == 1 ? queue_heads[first] : ChooseBelow(tree, queue_heads.subspan(first, last - first), depth + 1);
    if (best == nullptr || Beats(tree, winner, *best, depth)) best = &winner;
  }
  return *best;
}

}  // namespace

void Evaluate(ClusterState& cluster, QueueHead& queue_head) {
  const MemberId queue = queue_head.sub_queue->queue;
  queue_head.past_use_of_user = cluster.PastUseOfUser(*queue_head.sub_queue);
  if (queue == kNone) return;
  const std::vector<PodSetCandidates>& pod_sets = cluster.waiting.CandidatesOf(*queue_head.pending->eq_class).pod_sets;
  const std::vector<const FlavorAssignment*>& flavor_assignments = queue_head.flavor_assignments;
  Ledger& ledger = cluster.settled;
  queue_head.past_use = cluster.PastUseOf(*queue_head.sub_queue);
  queue_head.borrow_level = 0;
  for (size_t i = 0; i < flavor_assignments.size(); ++i) {
    queue_head.borrow_level =
        std::max(queue_head.borrow_level, ledger.BorrowLevel(flavor_assignments[i]->debits, pod_sets[i].count));
    ledger.Book(flavor_assignments[i]->debits, pod_sets[i].count);
  }
  queue_head.shares.clear();
  if (cluster.tree.RootOf(queue).fair) {
    for (const MemberId member : cluster.tree.member(queue).path) queue_head.shares.push_back(ledger.Share(member));
  }
  for (size_t i = 0; i < flavor_assignments.size(); ++i) ledger.Book(flavor_assignments[i]->debits, -pod_sets[i].count);
}

const PendingWorkload* HeadOf(ClusterState& cluster, MemberId queue, const PendingWorkload* without) {
  for (const Nomination& nomination : cluster.holds.nominations) {
    if (nomination.pending->eq_class->sub_queue->queue == queue && nomination.pending != without &&
        !nomination.awaits_nodes())
      return nomination.pending;
  }
  const PendingWorkload* head = nullptr;
  const auto standing = [&](const PendingWorkload& of) {
    return std::pair(cluster.PastUseOf(*of.eq_class->sub_queue), QueueKey(of));
  };
  for (const auto& [number, sub_queue] : cluster.waiting.sub_queues()) {
    int eq_classes = 0;
    for (auto eq_class = sub_queue->eq_classes.begin();
         sub_queue->queue == queue && eq_class != sub_queue->eq_classes.end() && eq_classes < 2;
         ++eq_class, ++eq_classes) {
      auto first = eq_class->second->pending_workloads.begin();
      if (first->second == without) ++first;
      if (first == eq_class->second->pending_workloads.end()) continue;
      if (head == nullptr || standing(*first->second) < standing(*head)) head = first->second;
    }
  }
  return head;
}

void Arrange(const QuotaTree& tree, std::vector<QueueHead>& queue_heads) {
  std::ranges::sort(queue_heads, [&](const QueueHead& a, const QueueHead& b) {
    return std::tie(PathOf(tree, a), a.sub_queue->ns, a.sub_queue->local_queue, a.sub_queue->number) <
           std::tie(PathOf(tree, b), b.sub_queue->ns, b.sub_queue->local_queue, b.sub_queue->number);
  });
}

QueueHead& Choose(const QuotaTree& tree, std::span<QueueHead> queue_heads) { return ChooseBelow(tree, queue_heads, 0); }

}  // namespace berth::engine
