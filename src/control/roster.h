// Gathers pods into the workloads that the engine decides on: a gang is one, and every other pod is its own.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "engine/engine.h"
#include "manifest/catalog.h"

namespace berth {

// "namespace/name": what the engine calls a pod.
inline std::string PodId(const ObjectKey& key) { return key.ns + "/" + key.name; }
ObjectKey PodKey(const std::string& id);

// Why a pod cannot run in this kind of cluster; "" if it can.
using RunnableCheck = std::function<std::string(const PodSpec&)>;

class Roster {
 public:
  explicit Roster(RunnableCheck why_not_runnable) : why_not_runnable_(std::move(why_not_runnable)) {}

  void SetWaiting(const Value& pod);
  // A pod that runs or has succeeded still counts towards its gang being complete.
  void SetPlaced(const Value& pod);
  void SetSucceeded(const Value& pod);
  void MarkPlaced(const std::string& pod);
  void Remove(const std::string& pod);
  // For when a profile or a class has changed.
  void TouchAll();

  // Tells the engine of the workloads that changed since the last call.
  void Flush(const Catalog& catalog, Engine& engine);
  // Null unless the pod is known.
  [[nodiscard]] const std::string* WorkloadOf(const std::string& pod) const;

 private:
  struct Member {
    std::shared_ptr<const PodSpec> spec;
    std::string fault;
    std::int64_t arrival = 0;
    bool suspended = false;
  };
  struct Group {
    std::string ns;
    std::string title;
    std::map<std::string, Member> waiting;
    std::set<std::string> placed;
    std::set<std::string> succeeded;
  };

  Group& Join(const Value& pod);
  static Workload Assemble(const std::string& id, const Group& group, const Catalog& catalog);

  RunnableCheck why_not_runnable_;
  std::map<std::string, Group> groups_;
  std::map<std::string, std::string> group_of_;
  std::set<std::string> touched_;
  std::shared_ptr<const PodSpec> last_spec_;  // The pods of one owner come in a row, and share theirs.
};

}  // namespace berth
