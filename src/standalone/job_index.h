// The Jobs, Deployments and ownerless pods by state and age, so that a page of them is found without reading the rest.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "api/requests.h"
#include "store/store.h"

namespace berth::standalone {

class JobIndex {
 public:
  struct Page {
    std::vector<ObjectKey> keys;
    size_t total = 0;
  };

  void Observe(const store::Change& change);
  // With `user`, only their jobs count.
  [[nodiscard]] Page Find(const JobPageRequest& request, std::optional<uid_t> user) const;

 private:
  enum Stage : std::uint8_t { kWaiting, kRunning, kEnded };
  using Age = std::pair<std::string, std::int64_t>;  // The creationTimestamp, and the order in which it was first seen.
  using ByAge = std::map<Age, const ObjectKey*>;
  using Owner = std::pair<std::string, uid_t>;  // A namespace and a user.

  static Stage StageOf(const Value& job);

  std::map<Owner, std::array<ByAge, 3>> by_owner_;
  std::map<ObjectKey, std::pair<ByAge*, Age>> places_;
  std::int64_t seen_ = 0;
};

}  // namespace berth::standalone
