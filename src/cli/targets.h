// Which objects a command line means, in kubectl's forms: "jobs", "jobs,pods", "all", "job a b", "job/a pod/b".
// The names of Jobs need no kind.
#pragma once

#include <vector>

#include "cli/options.h"

namespace berth::cli {

Result<std::vector<Selection>> ParseTargets(const Arguments& arguments, const Strings& words);
// The objects that the files of -f name.
Result<std::vector<Selection>> TargetsInFiles(const Arguments& arguments);
// ParseTargets() for commands that act on objects: a kind alone needs --all or -l. Also accepts -f.
Result<std::vector<Selection>> ParseExactTargets(const Arguments& arguments, const Strings& words);

Result<std::vector<Value>> FetchTargets(client::Client& client, const std::vector<Selection>& targets);

// ParseExactTargets() for commands that act on workloads, where a bare name will do too.
Result<std::vector<Selection>> ParseWorkloadTargets(client::Client& client, const Arguments& arguments);
// A command's own options, and those that ParseWorkloadTargets() reads.
std::vector<CommandOption> WithWorkloadOptions(std::vector<CommandOption> own = {});
// Prints "TITLE done" for each of a reply's "objects", or `otherwise` on standard error if it has none.
void PrintOutcomes(const Value& reply, std::string_view done, std::string_view otherwise);

// The one workload that the words name. A bare name is tried as each kind in turn.
Result<Value> FetchWorkload(client::Client& client, const Arguments& arguments);
// A workload's pods: the pod itself, the pods that it owns, or a pipeline run's steps.
Result<std::vector<Value>> FetchPods(const client::Client& client, const Value& workload);

}  // namespace berth::cli
