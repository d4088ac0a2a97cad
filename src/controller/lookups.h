// Single objects that the controller does not watch, such as owners of kinds that it does not know. Only their metadata
// is read.
#pragma once

#include <map>

#include "kube/api.h"

namespace berth::controller {

class Lookups {
 public:
  // `api` must outlive it.
  explicit Lookups(kube::Api& api) : api_(api) {}

  // Null until the first answer has come. `reference` has apiVersion, kind and name.
  const Result<Value>* Find(const std::string& ns, const Value& reference);

  // Returns true once after any answer has changed.
  bool TakeChanged() { return std::exchange(changed_, false); }
  [[nodiscard]] bool is_idle() const { return unanswered_ == 0; }
  // Asks again for those that Find() was called for since the last call, and forgets the others.
  void Refresh();

 private:
  struct Entry {
    std::string ns;
    Value reference;
    std::optional<Result<Value>> answer;
    bool is_used = true;
    bool is_asked = false;
  };

  void Ask(const std::string& id, Entry& entry);

  kube::Api& api_;
  std::map<std::string, Entry> entries_;
  int unanswered_ = 0;
  bool changed_ = false;
};

}  // namespace berth::controller
