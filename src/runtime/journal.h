// An append-only file, one event per line, in which a pod's supervisor reports to the server. It outlives both:
//
//   pid PID                       the supervisor has started, and nothing ran before this line
//   exit CONTAINER CODE
//   pause CONTAINER               it will be restarted
//   restart CONTAINER
//   lost BYTES                    so much output at the log's end found no room
//   peak BYTES                    the most host memory that the pod was seen to use
//   end CODE MILLISECONDS REASON  no process of the pod is left
//
// The file is locked from before the supervisor starts until it exits.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "base/clock.h"

namespace berth::runtime {

struct Journal {
  struct ContainerState {
    std::optional<int> exit_code;  // Empty while the container runs.
    int restarts = 0;
    bool pausing = false;
  };
  struct End {
    int exit_code = 0;
    Time time;
    // Completed, Error, Stopped, DeadlineExceeded, TooManyProcesses; or, from the server, Lost or StartError.
    std::string reason;
    std::string message;
  };

  pid_t pid = 0;
  std::map<size_t, ContainerState> containers;
  std::int64_t lost_bytes = 0;
  std::int64_t peak_memory = 0;
  std::optional<End> end;
};

// Ignores a last line that was cut short.
Journal ParseJournal(std::string_view text);

class JournalWriter {
 public:
  explicit JournalWriter(int fd) : fd_(fd) {}

  [[nodiscard]] Status Begin(pid_t pid) const { return Write(fmt::format("pid {}", pid)); }
  void Exit(size_t container, int code) const { static_cast<void>(Write(fmt::format("exit {} {}", container, code))); }
  void Pause(size_t container) const { static_cast<void>(Write(fmt::format("pause {}", container))); }
  void Restart(size_t container) const { static_cast<void>(Write(fmt::format("restart {}", container))); }
  void Lost(std::int64_t bytes) const { static_cast<void>(Write(fmt::format("lost {}", bytes))); }
  void Peak(std::int64_t bytes) const { static_cast<void>(Write(fmt::format("peak {}", bytes))); }
  void End(int code, Time time, std::string_view reason) const {
    static_cast<void>(Write(fmt::format("end {} {} {}", code, time.time_since_epoch().count(), reason)));
  }

 private:
  [[nodiscard]] Status Write(const std::string& line) const;

  int fd_;
};

}  // namespace berth::runtime
