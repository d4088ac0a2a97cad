#include "standalone/notebook_probes.h"

#include <sys/socket.h>

#include "api/object.h"
#include "net/http_connection.h"

namespace berth::standalone {
namespace {

// Reads the HTTP response that has arrived since the last round, without blocking.
monitoring::ServerAnswer TakeAnswer(Fd socket) {
  if (!socket) return {};
  net::HttpConnection connection(net::PlainStream(std::move(socket)));
  const auto head = connection.ReadResponse({}, Duration(0));
  const auto body = head ? connection.ReadBody(kMebibyte, Duration(0)) : tl::unexpected(head.error());
  return body ? monitoring::ServerAnswer{head->status, *body} : monitoring::ServerAnswer{};
}

}  // namespace

std::optional<Activity> NotebookProbes::Ask(const NotebookFolders& folders, const Value& notebook) {
  Probe& probe = probes_[UidOf(notebook)];
  std::vector<monitoring::ServerAnswer> answers;
  for (Fd& connection : std::exchange(probe, {}).connections) answers.push_back(TakeAnswer(std::move(connection)));
  for (const std::string& path : monitoring::ActivityPathsOf(notebook)) {
    const std::string request =
        net::HttpHead{.method = "GET", .target = path, .headers = {{"Host", "localhost"}, {"Connection", "close"}}}
            .Format();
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
