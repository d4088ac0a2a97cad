// Runs nccl-tests on sets of nodes, each as an ordinary gang.
#pragma once

#include <set>

#include "cli/command.h"
#include "client/client.h"
#include "client/watch.h"
#include "model/node.h"
#include "report/fabric.h"

namespace berth::cli {

class FabricTrials {
 public:
  // The arguments must outlive this object. `signals` becomes readable at Ctrl-C.
  FabricTrials(client::Client& client, const Arguments& arguments, const std::map<std::string, Node>& nodes,
               const Fd& signals)
      : client_(client), arguments_(arguments), nodes_(nodes), signals_(signals) {}

  // Tests all sets in parallel, and leaves no Job behind. A test that crashes or hangs is a result. One that cannot
  // start is an error, since that says nothing about its nodes.
  Result<std::vector<report::JudgedRun>> Run(const std::vector<Strings>& sets, const nettest::Baseline& baseline);

 private:
  [[nodiscard]] std::int64_t GpusOf(const Strings& set) const;
  void Confine(Value& pod, const Strings& set) const;
  Result<Value> Submit(const Strings& set);
  Result<client::WatchEvent> AwaitEnd(const Value& entry);
  Result<report::JudgedRun> Collect(const Value& entry, const Strings& set, nettest::Baseline baseline);
  void TellOnce(const std::string& message);

  client::Client& client_;
  const Arguments& arguments_;
  const std::map<std::string, Node>& nodes_;
  const Fd& signals_;
  std::set<std::string> told_;
};

}  // namespace berth::cli
