// The waiting workloads, in lines. All workloads of a line ask the same of the same queue, so when its first does not
// fit, none does: a thousand copies of a job cost a decision no more than one.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/admission.h"

namespace berth {

// Higher priority first, then earlier arrival, then the shorter id, so that train-2 goes before train-10.
struct Turn {
  std::int64_t negated_priority = 0;
  std::int64_t arrival = 0;
  size_t length = 0;
  std::string workload;
  auto operator<=>(const Turn&) const = default;
};

struct Request {
  std::string ns;
  std::string queue;
  bool suspended = false;
  std::optional<std::pair<Reason, std::string>> blocked;
  std::vector<Batch> batches;  // The hardest to place first.
  auto operator<=>(const Request&) const = default;

  [[nodiscard]] bool WantsGpus() const;
};

struct Waiter {
  std::string title;
  Strings pods;  // In the order of the batches.
};

struct Line {
  std::map<Turn, Waiter> waiters;  // Never empty.

  // What the engine last found, with the value of its change counter at that time.
  std::int64_t refused_at = -1;
  std::int64_t diagnosed_at = -1;
  std::optional<Wait> diagnosis;
};

class WaitingRoom {
 public:
  using Lines = std::map<Request, Line>;
  struct Place {
    Lines::iterator line;
    std::map<Turn, Waiter>::iterator waiter;
  };

  // Replaces a workload of the same id.
  void Add(Workload workload);
  // Invalidates only this workload's place, and its line if that is now empty.
  void Remove(const std::string& id);

  [[nodiscard]] const Place* Find(const std::string& id) const;
  Lines& lines() { return lines_; }
  [[nodiscard]] const Lines& lines() const { return lines_; }

 private:
  Lines lines_;
  std::map<std::string, Place> places_;
};

}  // namespace berth
