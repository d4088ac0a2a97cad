// A file in the state folder that holds room for the store. When the disk is full it is given up bit by bit, so that
// the server can still start, record that jobs have ended, and delete them.
#pragma once

#include "base/file.h"

namespace berth::standalone {

class DiskReserve {
 public:
  explicit DiskReserve(const std::string& state_folder);

  // Whether the file system has too little room for the whole reserve and new work.
  [[nodiscard]] bool LacksRoom() const;
  // Whether the disk is too full for new work. Fills the reserve up first, if there is room.
  bool IsDiskFull();
  // Frees a part of the reserve, which doubles with each further `retry` of one write. Returns false if none is left.
  bool Release(int retry);
  // Frees the least part, if the disk has no room.
  void MakeRoom();

 private:
  [[nodiscard]] std::int64_t held() const;

  std::string path_;
  Fd folder_;
  bool is_drawn_on_ = false;
};

}  // namespace berth::standalone
