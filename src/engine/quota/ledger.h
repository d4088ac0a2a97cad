// The quota in use: the sum of the charges of live allocations. It goes by names, so editing a queue loses nothing.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "model/workload.h"

namespace berth {

class Ledger {
 public:
  void Take(const Allocation& allocation) { Book(allocation, 1); }
  void Release(const Allocation& allocation) { Book(allocation, -1); }

  // In quota units.
  [[nodiscard]] std::int64_t Used(const std::string& queue, const std::string& flavor,
                                  const std::string& resource) const {
    const auto found = used_.find(std::tie(queue, flavor, resource));
    return found == used_.end() ? 0 : Saturate(found->second);
  }

 private:
  void Book(const Allocation& allocation, int sign) {
    for (const Charge& charge : allocation.charges) {
      const auto entry = used_.try_emplace({allocation.queue, charge.flavor, charge.resource}).first;
      entry->second += Total{charge.amount} * sign;
      if (entry->second == 0) used_.erase(entry);
    }
  }

  std::map<std::tuple<std::string, std::string, std::string>, Total, std::less<>> used_;
};

}  // namespace berth
