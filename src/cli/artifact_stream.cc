#include "cli/artifact_stream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "document/json.h"

namespace berth::cli {
namespace {

Status Send(size_t item, const std::string& root, const std::string& relative, const StreamWriter& write) {
  const std::string path = root + relative;
  struct stat own{};
  struct stat facts{};
  if (lstat(path.c_str(), &own) != 0) return errno == ENOENT ? Status() : FailErrno("cannot read {}", path);
  if (stat(path.c_str(), &facts) != 0) {
    if (errno != ENOENT) return FailErrno("cannot read {}", path);
    facts = own;  // A dangling symbolic link.
  }
  Value head = Value::Map({{"item", item}, {"path", relative}});
  const bool is_folder = S_ISDIR(facts.st_mode) && (S_ISDIR(own.st_mode) || relative.empty());
  if (is_folder) {
    BERTH_TRY(write(ToJson(head) + "\n"));
    for (const std::string& name : BERTH_TRY(ListFolder(path)))
      BERTH_TRY(Send(item, root, fmt::format("{}/{}", relative, name), write));
  }
  if (!S_ISREG(facts.st_mode)) return is_folder ? Status() : write(ToJson(Value::Map({{"leftOut", path}})) + "\n");
  const Fd file = BERTH_TRY(OpenFile(path, O_RDONLY));
  head.At("size") = facts.st_size;
  head.At("runs") = (facts.st_mode & S_IXUSR) != 0;
  BERTH_TRY(write(ToJson(head) + "\n"));
  for (auto left = static_cast<size_t>(facts.st_size); left > 0;) {
    std::string block(std::min(left, kMebibyte), '\0');
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count <= 0) return Fail("{} changed while it was read", path);
    block.resize(count);
    left -= block.size();
    BERTH_TRY(write(block));
  }
  return {};
}

}  // namespace

Status SendArtifacts(const Strings& paths, const StreamWriter& write) {
  Status sent;
  for (size_t item = 0; sent && item < paths.size(); ++item) sent = Send(item, paths[item], "", write);
  if (!sent) static_cast<void>(write(ToJson(Value::Map({{"error", sent.error().message}})) + "\n"));
  return sent ? write("{\"end\":true}\n") : sent;
}

Status ArtifactReceiver::Begin(std::string_view line) {
  const Value head = ParseJson(line).value_or(Value());
  if (!head["error"].is_null()) return Fail("{}", head["error"].text());
  is_done_ = head["end"].IsTrue();
  if (!head["leftOut"].is_null())
    Tell(Quoted(head["leftOut"].text()) + " is left out, since it is a link to a folder, or no plain file");
  if (is_done_ || !head["leftOut"].is_null()) return {};
  const std::int64_t item = head["item"].AsInt(-1);
  const std::string& relative = head["path"].text();
  const Strings parts = Split(relative, '/');
  if (item < 0 || item >= std::ssize(places_) || !parts.front().empty() || Contains(parts, "..") ||
      relative.find('\0') != std::string::npos || head["size"].AsInt() < 0)
    return Fail("the artifacts came garbled");
  came_[item] = true;
  const std::string path = places_[item] + relative;
  if (relative.empty() && !ListFolder(path).value_or(Strings{}).empty())
    return Fail("{} has files already, which would be mixed with these; remove it, or name another folder", path);
  if (head["size"].is_null()) return MakeFolder(path, 0777);
  BERTH_TRY(MakeFolder(path.substr(0, path.rfind('/')), 0777));
  file_ = BERTH_TRY(OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, head["runs"].IsTrue() ? 0777 : 0666));
  left_ = head["size"].AsInt();
  return {};
}

Status ArtifactReceiver::Take(std::string_view data) {
  while (!data.empty()) {
    const bool is_content = left_ > 0;
    const std::string_view part = data.substr(0, is_content ? left_ : std::min(data.find('\n'), data.size()) + 1);
    data.remove_prefix(part.size());
    if (is_content) {
      left_ -= part.size();
      BERTH_TRY(WriteAll(file_.get(), part));
    } else if (line_.append(part).ends_with('\n') || line_.size() > kMebibyte) {
      BERTH_TRY(Begin(std::exchange(line_, {})));
    }
  }
  return {};
}

}  // namespace berth::cli
