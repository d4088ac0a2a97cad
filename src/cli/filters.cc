#include "cli/filters.h"

#include "api/object.h"
#include "document/json_path.h"
#include "report/workload_state.h"

namespace berth::cli {

namespace {

Status FilterByState(const Strings& wanted, std::vector<Value>& objects) {
  static const Strings kStates{"Waiting",   "Held", "Running",  "Terminating", "Complete", "Failed",
                               "Cancelled", "Idle", "Starting", "Stopping",    "Stopped"};
  // Kubernetes' and Slurm's words for the same.
  static const StringMap kSynonyms{{"pending", "waiting"},    {"pd", "waiting"},         {"r", "running"},
                                   {"succeeded", "complete"}, {"completed", "complete"}, {"canceled", "cancelled"}};
  const auto plain = [](const std::string& state) {
    return kSynonyms.contains(Lower(state)) ? kSynonyms.at(Lower(state)) : Lower(state);
  };
  Strings states;
  for (const std::string& state : wanted) {
    if (!Contains(Words(Lower(Join(kStates, " "))), states.emplace_back(plain(state))))
      return WrongCall(fmt::format("--status cannot be {}; use one of {}", Quoted(state), Join(kStates, ", ")));
  }
  std::erase_if(objects, [&](const Value& object) {
    const bool is_held = !AnnotationOf(object, kHeldAnnotation).empty() && !HasFinished(object);
    return !Contains(states, plain(report::StateOf(object))) && (!is_held || !Contains(states, "held"));
  });
  return {};
}

Status FilterByField(const std::string& term, std::vector<Value>& objects) {
  const size_t end = term.find_first_of("!=");
  if (end == 0 || term.find('=') == std::string::npos)
    return WrongCall("--field-selector takes PATH=VALUE or PATH!=VALUE");
  const JsonPath path = BERTH_TRY(JsonPath::Parse(term.substr(0, end)));
  const std::string value = term.substr(std::min(term.find_first_not_of("!=", end), term.size()));
  std::erase_if(objects, [&](const Value& object) { return (path.Text(object) == value) == (term[end] == '!'); });
  return {};
}

}  // namespace

bool HasFilters(const Arguments& arguments) {
  return arguments.Has("status") || arguments.Has("user") || arguments.Has("queue") || arguments.Has("field-selector");
}

Status ApplyFilters(const Arguments& arguments, std::vector<Value>& objects) {
  if (arguments.Has("status")) BERTH_TRY(FilterByState(arguments.List("status"), objects));
  for (const std::string& term : arguments.List("field-selector")) BERTH_TRY(FilterByField(term, objects));
  const Strings users = arguments.List("user");
  const Strings queues = arguments.List("queue");
  if (Contains(users, "") || Contains(queues, "")) return WrongCall("--user and --queue cannot be empty");
  std::erase_if(objects, [&](const Value& object) {
    const bool is_in_queue =
        Contains(queues, LabelOf(object, kQueueLabel)) || Contains(queues, object["status"]["clusterQueue"].text());
    return (!users.empty() && !Contains(users, report::SubmitterName(object))) || (!queues.empty() && !is_in_queue);
  });
  return {};
}

}  // namespace berth::cli
