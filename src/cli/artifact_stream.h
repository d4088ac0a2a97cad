// Files and folders as one stream: each is a JSON line {item, path, size} and then its bytes. The last line is {end}.
// The sender (a step helper) and the receiver may be different versions of berth.
#pragma once

#include <functional>

#include "base/file.h"

namespace berth::cli {

using StreamWriter = std::function<Status(std::string_view)>;
// Sends the file or folder at each path. For a nested link to a folder, or a special file, sends only {leftOut}.
Status SendArtifacts(const Strings& paths, const StreamWriter& write);

class ArtifactReceiver {
 public:
  // Writes item N of the stream to places[N]. Nothing is written outside those paths.
  explicit ArtifactReceiver(Strings places) : places_(std::move(places)), came_(places_.size()) {}

  Status Take(std::string_view data);
  [[nodiscard]] bool is_done() const { return is_done_; }
  [[nodiscard]] bool Has(size_t item) const { return came_[item]; }

 private:
  Status Begin(std::string_view line);

  Strings places_;
  std::vector<bool> came_;
  std::string line_;
  Fd file_;
  size_t left_ = 0;
  bool is_done_ = false;
};

}  // namespace berth::cli
