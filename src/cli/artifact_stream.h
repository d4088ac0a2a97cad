// Files and folders as one stream: for each a line of JSON, {item, path, size}, and its bytes; and a last line {end}.
// A helper of one version of berth may be read by another.
#pragma once

#include <functional>

#include "base/file.h"

namespace berth::cli {

using StreamWriter = std::function<Status(std::string_view)>;
// Sends what is at each path. Of a link to a folder, and of what is no plain file, it sends only {leftOut}.
Status SendArtifacts(const Strings& paths, const StreamWriter& write);

class ArtifactReceiver {
 public:
  // Each item goes to its place. Nothing is written outside of them.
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
