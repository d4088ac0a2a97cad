#include "standalone/notebook_probes.h"

#include <sys/socket.h>

#include "api/object.h"

namespace berth::standalone {
namespace {

// The server closes the connection after its answer, so one that is still open has not answered whole.
monitoring::ServerAnswer TakeAnswer(const Fd& connection) {
  const std::string text = ReadAll(connection.get(), "the answer", kMebibyte).value_or("");
  const size_t body = text.find("\r\n\r\n");
  const Strings words = Words(text.substr(0, text.find('\r')));
  if (body == std::string::npos || words.size() < 2) return {};
  return {static_cast<int>(ParseInt(words[1]).value_or(0)), text.substr(body + 4)};
}

}  // namespace

std::optional<Activity> NotebookProbes::Ask(const NotebookFolders& folders, const Value& notebook) {
  Probe& probe = probes_[UidOf(notebook)];
  std::vector<monitoring::ServerAnswer> answers;
  for (const Fd& connection : std::exchange(probe, {}).connections) answers.push_back(TakeAnswer(connection));
  for (const std::string& path : monitoring::ActivityPathsOf(notebook)) {
    const std::string request = fmt::format("GET {} HTTP/1.0\r\nHost: localhost\r\n\r\n", path);
    auto connection = folders.Connect(notebook);
    if (connection) send(connection->get(), request.data(), request.size(), MSG_NOSIGNAL);
    probe.connections.push_back(connection ? std::move(*connection) : Fd());
  }
  return monitoring::ReadActivity(answers);
}

void NotebookProbes::Sweep() {
  std::erase_if(probes_, [](const auto& entry) { return !entry.second.is_recent; });
  for (auto& [uid, probe] : probes_) probe.is_recent = false;
}

}  // namespace berth::standalone
