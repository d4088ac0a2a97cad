// Gathers pods into the workloads that the engine decides on: a gang is one, and every other pod is its own.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "control/pod_terms.h"
#include "engine/engine.h"
#include "manifest/catalog.h"

namespace berth {

// Why a pod cannot run in this kind of cluster; "" if it can.
using RunnableCheck = std::function<std::string(const PodSpec&)>;

class Roster {
 public:
  explicit Roster(RunnableCheck why_not_runnable) : why_not_runnable_(std::move(why_not_runnable)) {}

  // A pod that does not say when it was created began to wait `now`.
  void SetWaiting(const Value& pod, Time now);
  // A pod that runs or has succeeded still counts towards its gang being complete. One that is leaving does not, and
  // the rest of its gang waits until it has gone.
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
    PodTerms terms;
  };
  struct Group {
    std::string ns;
    std::string title;
    std::map<std::string, Member> waiting;
    std::map<std::string, std::shared_ptr<const PodSpec>> placed;
    std::set<std::string> leaving;
    std::set<std::string> succeeded;
  };

  Group& Join(const Value& pod);
  std::shared_ptr<const PodSpec> Share(PodSpec spec);
  static Workload Assemble(const std::string& id, const Group& group, const Catalog& catalog);
  static void Reprioritize(const std::string& id, const Group& group, const Catalog& catalog, Engine& engine);

  RunnableCheck why_not_runnable_;
  std::map<std::string, Group> groups_;
  std::map<std::string, std::string> group_of_;
  std::set<std::string> touched_;
  std::shared_ptr<const PodSpec> last_spec_;  // The pods of one owner come in a row, and share theirs.
};

}  // namespace berth
