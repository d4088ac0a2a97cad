#include "runtime/launch.h"

#include "document/json.h"

namespace berth::runtime {
namespace {

template <class Number>
std::vector<Number> AsNumbers(const Value& list) {
  std::vector<Number> numbers;
  for (const Value& item : list.items()) numbers.push_back(static_cast<Number>(item.AsInt()));
  return numbers;
}

}  // namespace

Strings Assignments(const StringMap& variables) {
  Strings entries;
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::string EncodeLaunch(const Launch& launch) {
  Value record = Value::Map({{"id", launch.id},
                             {"user", FormatUser(launch.user)},
                             {"umask", launch.umask},
                             {"cpus", Value::Of(launch.cpus)},
                             {"hidden", Value::Of(launch.hidden_devices)},
                             {"cgroup", launch.cgroup},
                             {"memoryLimit", launch.bounds.memory_limit},
                             {"cpuLimit", launch.bounds.cpu_limit},
                             {"memoryRequest", launch.bounds.memory_request},
                             {"cpuRequest", launch.bounds.cpu_request},
                             {"milliMachine", launch.bounds.milli_machine},
                             {"mps", launch.mps_pipes},
                             {"processes", launch.max_processes},
                             {"lingers", launch.lingers},
                             {"terminal", launch.is_input_a_terminal},
                             {"restart", static_cast<int>(launch.restart)},
                             {"grace", launch.grace.count()},
                             {"deadline", launch.deadline.count()},
                             {"streams", static_cast<int>(launch.streams)}});
  for (const Program& program : launch.programs) {
    record.At("programs")
        .Append(Value::Map({{"role", static_cast<int>(program.role)},
                            {"argv", Value::Of(program.argv)},
                            {"env", Value::Of(program.env)},
                            {"folder", program.folder},
                            {"cleanup", Value::Of(program.cleanup)},
                            {"checkpointFolder", program.checkpoint_folder}}));
  }
  return ToJson(record);
}

Result<Launch> DecodeLaunch(std::string_view text) {
  const Value record = BERTH_TRY(ParseJson(text));
  const auto user = ParseUser(record["user"].text());
  if (!user) return Fail("the launch names no user");
  Launch launch{.id = record["id"].text(),
                .user = *user,
                .umask = static_cast<mode_t>(record["umask"].AsInt()),
                .cpus = AsNumbers<int>(record["cpus"]),
                .hidden_devices = AsNumbers<dev_t>(record["hidden"]),
                .cgroup = record["cgroup"].text(),
                .bounds = {record["memoryLimit"].AsInt(), record["cpuLimit"].AsInt(), record["memoryRequest"].AsInt(),
                           record["cpuRequest"].AsInt(), record["milliMachine"].AsInt()},
                .mps_pipes = record["mps"].text(),
                .max_processes = record["processes"].AsInt(),
                .lingers = record["lingers"].IsTrue(),
                .restart = static_cast<manifest::RestartPolicy>(record["restart"].AsInt()),
                .grace = Seconds(record["grace"].AsInt()),
                .deadline = Seconds(record["deadline"].AsInt()),
                .streams = static_cast<Launch::Streams>(record["streams"].AsInt()),
                .is_input_a_terminal = record["terminal"].IsTrue()};
  for (const Value& program : record["programs"].items()) {
    launch.programs.push_back({static_cast<manifest::Container::Role>(program["role"].AsInt()),
                               program["argv"].AsStrings(), program["env"].AsStrings(), program["folder"].text(),
                               program["cleanup"].AsStrings(), program["checkpointFolder"].text()});
  }
  return launch;
}

}  // namespace berth::runtime
