#include "standalone/attached_inputs.h"

#include <unistd.h>

#include "workloads/owner.h"

namespace berth::standalone {
namespace {

bool TakesInput(const Value& pod, const Value& caller) {
  return !caller["input"].is_null() && workloads::IndexOf(pod).value_or(0) == 0;
}

}  // namespace

void AttachedInputs::Attach(const std::string& job_uid, const Fd& input, Time now) {
  if (inputs_.contains(job_uid)) return;
  inputs_[job_uid].file = Duplicate(input.get());
  if (wake_ != kFarFuture) wake_ = now;
}

void AttachedInputs::NoteHangUp(const std::string& job_uid) {
  constexpr size_t kMaxKept = 4096;
  if (inputs_.size() > kMaxKept) Detach(job_uid);
}

bool AttachedInputs::IsAwaitedBy(const Value& pod, const Value& caller) {
  if (!TakesInput(pod, caller) || inputs_.contains(OwnerUidOf(pod))) return false;
  wake_ = std::min(wake_, awaited_until_);
  return true;
}

bool AttachedInputs::TakeDue(Time now) {
  if (now < wake_) return false;
  wake_ = kFarFuture;
  return true;
}

Result<int> AttachedInputs::TakeFor(const Value& pod, const Value& caller) {
  constexpr std::int64_t kHalfAPipe = 32768;  // A pipe that holds more may have been read and filled again.
  if (!TakesInput(pod, caller)) return -1;
  const std::int64_t unread_at_submission = caller["input"]["unread"].AsInt();
  const auto found = inputs_.find(OwnerUidOf(pod));
  if (found == inputs_.end()) {
    if (unread_at_submission == 0) return -1;
    return Fail(
        "its standard input is gone, since `berth run` and the server have ended; have the command read a file");
  }
  Input& input = found->second;
  if (isatty(input.file.get()) != 0) return input.file.get();
  const std::int64_t unread = CountUnread(input.file.get());
  if (!input.unread && pod["metadata"]["annotations"][kAttemptAnnotation].AsInt() <= 1) {
    input.unread = unread;
  } else if (const off_t offset = caller["input"]["offset"].AsInt(); offset >= 0) {
    lseek(input.file.get(), offset, SEEK_SET);
  } else if (unread != input.unread.value_or(unread_at_submission) || unread > kHalfAPipe) {
    return Fail("it cannot start anew, since it has read from a pipe; give it a file, as with < FILE");
  }
  return input.file.get();
}

}  // namespace berth::standalone
