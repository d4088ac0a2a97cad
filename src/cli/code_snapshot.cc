#include "cli/code_snapshot.h"

#include <cstdlib>
#include <filesystem>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/secrets.h"

namespace berth::cli {

namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxCodeFiles = 20'000;
constexpr size_t kMaxCodeBytes = 256 * kMebibyte;

Result<std::string> RunGit(const std::string& folder, const Strings& words) {
  Strings command{BERTH_TRY(FindProgram("git")), "-C", folder};
  command.insert(command.end(), words.begin(), words.end());
  return Capture({.command = command, .quotes_output = true});
}

// Outside a repository, git reads the .gitignore files for an empty one.
Result<std::string> AskGitForFiles(const std::string& folder) {
  Strings words{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude=.berth/", "--deduplicate"};
  const auto list = [&]() -> Result<std::string> {
    words.insert(words.begin(), {BERTH_TRY(FindProgram("git")), "-C", folder});
    return Capture({.command = words, .max_output = 16 * kMebibyte});
  };
  if (RunGit(folder, {"rev-parse", "--git-dir"})) return list();
  std::string empty = EnvironmentOr("TMPDIR", "/tmp") + "/berth-XXXXXX";
  if (mkdtemp(empty.data()) == nullptr) return FailErrno("cannot make the folder {}", empty);
  words.insert(words.begin(), {"--git-dir=" + empty, "--work-tree=."});
  auto files = RunGit(empty, {"init", "--bare"}).and_then([&](const std::string& /*output*/) { return list(); });
  std::error_code ignored;
  fs::remove_all(empty, ignored);
  return files;
}

Result<Strings> ListCode() {
  Strings files;
  size_t bytes = 0;
  std::pair<size_t, std::string> largest;
  // git lists a repository within another as one folder.
  for (Strings folders{"./"}; !folders.empty(); folders.erase(folders.begin())) {
    for (const std::string& name : Split(BERTH_TRY(AskGitForFiles(folders.front())), '\0')) {
      const std::string path = folders.front() + name;
      std::error_code error;
      const fs::file_status status = fs::symlink_status(path, error);
      if (!name.empty() && name != "./" && fs::is_directory(status))
        folders.push_back(path.ends_with('/') ? path : path + "/");
      if (fs::is_regular_file(status) || fs::is_symlink(status)) files.push_back(path);
      const size_t size = fs::is_regular_file(status) ? fs::file_size(path, error) : 0;
      largest = std::max(largest, {size, path});
      bytes += size;
      if (files.size() > kMaxCodeFiles)
        return Fail("the folder has over {} files; list data and environments in .gitignore", kMaxCodeFiles);
      if (bytes > kMaxCodeBytes)
        return Fail("the folder has over {} MiB; list large files, such as {}, in .gitignore",
                    kMaxCodeBytes / kMebibyte, largest.second);
    }
  }
  if (files.empty()) return Fail("the folder has no file that git does not ignore");
  return files;
}

// A link that leads out of the folder keeps its target.
void CopyEntry(const fs::path& folder, const fs::path& file, const fs::path& copy, std::error_code& error) {
  fs::create_directories(copy.parent_path(), error);
  if (!fs::is_symlink(file, error)) {
    fs::copy_file(file, copy, error);
    return;
  }
  const fs::path target = fs::read_symlink(file, error);
  const fs::path from_top = (file.parent_path() / target).lexically_normal();
  fs::create_symlink(from_top.string().starts_with("..") ? folder / from_top : target, copy, error);
}

// A link to what git ignores leads to the original.
void MendDanglingLink(const fs::path& original, const fs::path& copy) {
  std::error_code ignored;
  if (!fs::is_symlink(copy, ignored) || fs::exists(copy, ignored) || !fs::exists(original, ignored)) return;
  fs::remove(copy, ignored);
  fs::create_symlink(fs::canonical(original, ignored), copy, ignored);
}

}  // namespace

Result<std::string> CopyCode(const std::string& folder) {
  const Strings files = BERTH_TRY(ListCode());
  std::string time = FormatTime(SystemClock().Now());
  std::erase_if(time, [](char c) { return c == ':' || c == '-'; });
  std::string copy = fmt::format("{}/.berth/snapshots/{}-{}", folder, time, MakeSecret().substr(0, 6));
  BERTH_TRY(MakeFolder(copy, 0700));
  BERTH_TRY(WriteFile(folder + "/.berth/.gitignore", "*\n"));
  for (const std::string& file : files) {
    std::error_code error;
    CopyEntry(folder, file, fs::path(copy) / file, error);
    if (!error) continue;
    const std::string why = error.message();
    fs::remove_all(copy, error);
    return Fail("cannot copy {}: {}", file, why);
  }
  for (const std::string& file : files) MendDanglingLink(file, fs::path(copy) / file);
  return copy;
}

Result<Strings> PackCode() {
  constexpr size_t kPartBytes = 1'000'000;  // A Secret holds 1 MiB.
  constexpr size_t kMaxPackedBytes = 8 * kMebibyte;
  const std::string list = Join(BERTH_TRY(ListCode()), std::string(1, '\0'));
  const auto packed = Capture({.command = {"tar", "-czf", "-", "--null", "-T", "-"},
                               .timeout = Seconds(120),
                               .input = list,
                               .max_output = kMaxPackedBytes});
  if (!packed)
    return Fail("cannot pack the folder: {}; the limit on a cluster is {} MiB, so list large files in .gitignore",
                packed.error().message, kMaxPackedBytes / kMebibyte);
  Strings parts;
  for (size_t at = 0; at < packed->size(); at += kPartBytes) parts.push_back(ToBase64(packed->substr(at, kPartBytes)));
  return parts;
}

}  // namespace berth::cli
