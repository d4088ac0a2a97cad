// What the control loops need of the machine that runs their pods. Tests replace it.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "model/activity.h"
#include "runtime/journal.h"
#include "runtime/launch.h"

namespace berth::runtime {

enum class StopManner : std::uint8_t {
  kInterrupt,  // SIGINT; then as kTerminate, once the containers have exited or half of the grace period is over.
  kTerminate,  // SIGTERM to every process, and SIGKILL after the grace period.
  kKill,
};

class Runner {
 public:
  virtual ~Runner() = default;

  // Call for a pod that is bound, before that is committed. Only such a pod can start, so one whose files have been
  // removed since is never taken for new.
  virtual void Expect(const std::string& uid) = 0;
  // Starts the pod at most once. If it was started before, even by an earlier server, it is only watched. TakeEnded()
  // eventually reports the pod, even if it fails to start. If `make_launch` is null, a pod that has not started is left
  // alone; only then is the result false.
  virtual bool Ensure(const std::string& uid, const std::function<Result<Launch>()>& make_launch) = 0;
  virtual void Stop(const std::string& uid, StopManner manner) = 0;
  // Replaces Launch::deadline for a running pod.
  virtual void SetDeadline(const std::string& uid, Seconds deadline) = 0;
  // The pods that ended since the last call, by uid, each with a journal whose `end` is set.
  virtual std::vector<std::pair<std::string, Journal>> TakeEnded() = 0;
  // Removes the log and the journal of a pod that is not running.
  virtual void Discard(const std::string& uid) = 0;

  // The terminal activity in each pod, by pod uid.
  virtual Terminals LookAtTerminals() = 0;
  // An id that changes when the machine reboots.
  [[nodiscard]] virtual const std::string& boot_id() const = 0;
};

}  // namespace berth::runtime
