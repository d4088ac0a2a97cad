#include <filesystem>

#include "cli/commands.h"
#include "cli/options.h"
#include "model/quantity.h"
#include "report/table.h"
#include "report/workload_state.h"

namespace berth::cli {
namespace {

// The client adds up the files, since a large folder would hold up the server.
std::int64_t BytesIn(const std::string& folder) {
  namespace fs = std::filesystem;
  std::int64_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code gone;
    const auto size = static_cast<std::int64_t>(entry->is_symlink(gone) ? 0 : entry->file_size(gone));
    bytes += gone ? 0 : size;
  }
  return bytes;
}

Status ListCheckpoints(const Arguments& arguments, client::Client& client, const std::string& ns) {
  Value reply = BERTH_TRY(client.Call(ListCheckpointsRequest{ns}));
  std::vector<Strings> rows{{"OF", "NAMESPACE", "USER", "KEPT", "SIZE", "FOLDER"}};
  for (Value& kept : reply.At("items").items()) {
    const std::int64_t bytes = BytesIn(kept["path"].text());
    kept.At("bytes") = bytes;
    rows.push_back({kept["workload"].text(), kept["namespace"].text(), kept["user"].text(),
                    report::AgeOf(kept["keptSince"], SystemClock().Now()), FormatAmount(kMemory, bytes),
                    kept["path"].text()});
  }
  if (PrintStructured(arguments, reply)) return {};
  if (rows.size() == 1) Tell("none found");
  if (rows.size() > 1) Print(report::FormatTable(rows));
  return {};
}

Result<int> RunCheckpoint(const Arguments& arguments) {
  const Strings& words = arguments.words;
  const bool lists = words == Strings{"list"};
  if (!lists && (words.size() < 2 || words.front() != "delete"))
    return WrongCall("say what to do: list, or delete NAME");
  client::Client client = BERTH_TRY(Connect(arguments));
  const std::string ns = arguments.Has("namespace") ? BERTH_TRY(NamespaceOf(arguments)) : "";
  if (lists) {
    BERTH_TRY(ListCheckpoints(arguments, client, ns));
    return kDone;
  }
  const Value reply = BERTH_TRY(client.Call(RemoveCheckpointsRequest{ns, {words.begin() + 1, words.end()}}));
  if (PrintStructured(arguments, reply)) return kDone;
  for (const Value& kept : reply["items"].items()) Print(kept["path"].text() + " deleted\n");
  return kDone;
}

}  // namespace

Command CheckpointCommand() {
  return {"checkpoint",
          "List and remove the checkpoint folders that have outlived their jobs, on one server",
          "list | delete JOB|FOLDER... [OPTIONS]",
          "  berth checkpoint list\n"
          "  berth run --name llama --resume -- python train.py    goes on from the last one of job/llama\n"
          "  berth checkpoint delete llama\n",
          {kOutputOption, {"-n,--namespace", "NAME", "Only those of this namespace"}, kStateOption},
          Command::Takes::kWords,
          RunCheckpoint};
}

}  // namespace berth::cli
