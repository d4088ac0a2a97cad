// Counts what each consumer holds and has spent this month, and judges work by the policy's UsageLimits. The limits
// bind only work that asks for GPUs.
#pragma once

#include <map>
#include <optional>

#include "model/queue.h"
#include "model/workload.h"

namespace berth::engine {

class UsageLimits {
 public:
  void SetLimits(const std::map<std::string, UsageLimit>& limits);
  [[nodiscard]] bool empty() const { return limits_.empty(); }

  // Counts GPUs as held from `from` on, which may be in the past. A negative amount takes them away.
  void Book(const Consumer& consumer, std::int64_t milli_gpus, double gpu_price, Time from, Time now);
  // Returns whether a budget has run out, or has been renewed, since the last call.
  bool Review(Time now);
  // When Review() may next find a change, if the same GPUs stay held.
  [[nodiscard]] Time next_review() const { return next_review_; }

  struct SpentBudget {
    std::string message;
    bool then_guest = false;
  };
  // A budget of the consumer's that had run out at the last Review(). One that makes work wait is preferred.
  [[nodiscard]] std::optional<SpentBudget> FindSpent(const Consumer& consumer) const;
  // A sentence for each of the consumer's budgets that is nearly spent.
  [[nodiscard]] Strings WarnOfBudgets(const Consumer& consumer, Time now) const;
  // Why the consumer may not have `needed` more GPUs. `promised` are GPUs that are held for others but not started.
  [[nodiscard]] std::optional<Wait> WhyOverCap(const Consumer& consumer, std::int64_t needed,
                                               const std::vector<std::pair<Consumer, std::int64_t>>& promised) const;
  // Gives the workload its default or longest run time, or blocks it if it asks for more.
  void ImposeTimes(const Consumer& consumer, Workload& workload) const;

  [[nodiscard]] std::vector<LimitUse> UseOf(const std::string& limit, Time now) const;
  [[nodiscard]] std::vector<std::pair<Consumer, Spend>> Record(Time now) const;
  // Requires that nothing has been booked. Later bookings count from the record's time at the earliest.
  void Restore(const UseRecord& record, Time now);

 private:
  class Meter {
   public:
    [[nodiscard]] Spend At(Time now) const;
    void Add(std::int64_t milli_gpus, double gpu_price, Time from, Time now);
    void Add(const Meter& other, Time now);
    void Set(Spend spend, Time now) { std::tie(spend_, as_of_) = std::pair(spend, now); }
    [[nodiscard]] std::int64_t milli_gpus() const { return Saturate(milli_gpus_); }
    // When the limit's budget runs out at the present rate, if it has not yet.
    [[nodiscard]] Time RunsOutAt(const UsageLimit& limit, Time now) const;

    bool is_spent = false;

   private:
    Total milli_gpus_ = 0;
    double dollars_per_hour_ = 0;
    Spend spend_;
    Time as_of_;
  };
  using Subject = std::pair<std::string, std::string>;  // A limit's name, and a user or "".

  [[nodiscard]] std::vector<Subject> SubjectsOf(const Consumer& consumer) const;
  [[nodiscard]] const Meter& MeterOf(const Subject& subject) const;
  [[nodiscard]] std::string Name(const Subject& subject) const;
  [[nodiscard]] std::string DescribeSpend(const Subject& subject, Spend spend) const;

  std::map<std::string, UsageLimit> limits_;
  std::map<Consumer, Meter> by_consumer_;
  std::map<Subject, Meter> by_subject_;
  Time counted_until_;
  Time reviewed_at_;
  Time next_review_ = kFarFuture;
  Time now_;  // Of the last booking.
};

}  // namespace berth::engine
