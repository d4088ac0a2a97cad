#include "standalone/own_folders.h"

#include <unistd.h>

#include <filesystem>
#include <random>
#include <thread>

namespace berth::standalone {
namespace {

// Removes a folder on a background thread, since it can hold millions of files. Does not follow symlinks. Retries,
// since processes that are being killed may still write there for a moment.
void RemoveSoon(std::string path) {
  std::thread([path = std::move(path)] {
    constexpr int kMaxTries = 5;
    std::error_code error;
    for (int tries = 0; std::filesystem::remove_all(path, error), error && tries < kMaxTries; ++tries)
      std::this_thread::sleep_for(Seconds(1));
  }).detach();
}

}  // namespace

Status MakeOwnFolder(const std::string& root, const std::string& path, User user) {
  for (size_t slash = root.size(); (slash = path.find('/', slash + 1)) != std::string::npos;)
    BERTH_TRY(MakeFolder(path.substr(0, slash), 0711));
  BERTH_TRY(MakeFolder(path, 0700));
  if (geteuid() == 0 && lchown(path.c_str(), user.uid, user.gid) != 0) return FailErrno("cannot hand over {}", path);
  return {};
}

// The .trash is under the same top-level folder as `path`, since that folder may be a separate file system.
Status DiscardFolder(const std::string& root, const std::string& path) {
  const std::string trash = path.substr(0, path.find('/', root.size() + 1)) + "/.trash";
  BERTH_TRY(MakeFolder(trash, 0700));
  const std::string place = fmt::format("{}/{:08x}", trash, std::random_device{}());
  if (rename(path.c_str(), place.c_str()) != 0) return FailErrno("cannot remove {}", path);
  RemoveSoon(place);
  return {};
}

void EmptyTrashOf(const std::string& folder) {
  for (const std::string& name : ListFolder(folder + "/.trash").value_or(Strings{}))
    RemoveSoon(fmt::format("{}/.trash/{}", folder, name));
}

}  // namespace berth::standalone
