// Jobs that wait for other Jobs of their namespace.
//
// kAfterAnnotation, kAfterAnyAnnotation and kAfterStartAnnotation each list NAME or NAME/UID, joined by commas. A name
// alone may be of a Job that is yet to come. berth records on the waiting Job what is met, so that the other may be
// pruned afterwards. The Job's pods exist meanwhile, and wait with the reason Dependency.
#pragma once

#include <array>
#include <map>
#include <set>

#include "api/field.h"
#include "api/object.h"

namespace berth::workloads {

inline constexpr const char* kDependencyFailed = "DependencyFailed";
inline constexpr std::array kDependencyAnnotations{kAfterAnnotation, kAfterAnyAnnotation, kAfterStartAnnotation};

struct Dependency {
  enum class Type : std::uint8_t { kSuccess, kEnd, kStart };  // In the order of kDependencyAnnotations.
  Type type = Type::kSuccess;
  std::string name;
  std::string uid;
  bool is_met = false;
};

std::vector<Dependency> DependenciesOf(const Value& job);
std::vector<Dependency> UnmetDependenciesOf(const Value& job);
// "it starts once job/a has succeeded"; empty if nothing is unmet.
std::string DescribeUnmetDependencies(const Value& job);
void CheckDependencies(const Field& workload);

class DependencyTracker {
 public:
  // Takes any object, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* object);

  struct Update {
    ObjectKey job;
    std::string uid;
    StringMap annotations;
  };
  // The annotations to set. Requires that all Jobs have been observed. Each is given once, unless Retry() is called.
  std::vector<Update> TakeUpdates();
  void Retry(const ObjectKey& job) { due_.insert(job); }

  // "job/a waits for job/b, which waits for job/a", if this Job would wait for itself; otherwise "".
  [[nodiscard]] std::string FindCycle(const ObjectKey& job, const std::vector<Dependency>& dependencies) const;

 private:
  struct Known {
    std::string uid;
    std::uint32_t user = 0;
    bool has_started = false;
    std::string state;  // As in JobEnding; empty until it has finished.
  };
  struct Waiting {
    std::vector<Dependency> unmet;
    std::string met;
    bool delivers_notice = false;
  };

  [[nodiscard]] StringMap Judge(const ObjectKey& job, const Waiting& waiting) const;

  std::map<ObjectKey, Known> jobs_;
  std::map<ObjectKey, Waiting> waiting_;
  std::map<ObjectKey, std::set<ObjectKey>> dependents_;
  std::set<ObjectKey> due_;
};

}  // namespace berth::workloads
