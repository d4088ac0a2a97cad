// What the control loops need of the machine that runs their pods. Tests replace it.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "node/jobs/journal.h"
#include "node/jobs/launch.h"

namespace berth {

class Runner {
 public:
  virtual ~Runner() = default;

  // Makes sure that the pod is run once. If it was started before, even by an earlier server, it is only watched.
  // Whatever happens, it comes out of TakeEnded() in the end.
  virtual void Ensure(const std::string& uid, const std::function<Result<Launch>()>& make_launch) = 0;
  // `at_once` skips the grace period.
  virtual void Stop(const std::string& uid, bool at_once) = 0;
  // Each journal has its end.
  virtual std::vector<std::pair<std::string, Journal>> TakeEnded() = 0;
  // Removes the log and the journal of a pod that is not running.
  virtual void Discard(const std::string& uid) = 0;

  // Changes when the machine starts anew.
  [[nodiscard]] virtual const std::string& boot_id() const = 0;
};

}  // namespace berth
