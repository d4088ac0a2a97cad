// The part of DeviceManager that changes cards: MIG, MPS, resets, and when their health is checked.
#include <unistd.h>

#include <algorithm>

#include "base/background.h"
#include "base/log.h"
#include "devices/device_manager.h"
#include "model/feature_discovery.h"
#include "model/gpu_labels.h"

namespace berth::devices {
namespace {

constexpr Seconds kLongestPause(30);

// The command of a process outside berth that uses the card, or "".
std::string OutsiderOf(const Card& card) { return card.outside.empty() ? card.desktop : card.outside.front().command; }

std::string DescribeInstances(const MigInstances& instances) {
  Strings names;
  for (const MigInstance& instance : instances.layout())
    names.push_back(Describe(Portion{"", instance.profile, instance.start}));
  return names.empty() ? "no MIG instance" : "the MIG instances " + Join(names, ", ");
}

}  // namespace

void DeviceManager::Failure::Note(const std::string& error) {
  failures = Uptime() < retry_at + kLongestPause ? failures + 1 : 1;
  retry_at = Uptime() + std::min<Duration>(Backoff(failures), kLongestPause);
  message = error;
}

void DeviceManager::NoteFailure(const std::string& uuid, const std::string& error) {
  Failure& failure = records_[uuid].failure;
  if (failure.message != error) LogWarning(fmt::format("{} takes no work: {}", uuid, error));
  failure.Note(error);
}

void DeviceManager::Collect(Duration until) {
  if (HasResult(exclusive_.result, until)) EndExclusiveWork();
  for (auto& [uuid, record] : records_) {
    const bool was_changing = record.instances.is_changing();
    if (const Status changed = record.instances.Collect(was_changing ? until : Duration(0)); !changed) {
      NoteFailure(uuid, changed.error().message);
    } else if (was_changing && !record.instances.is_changing()) {
      LogInfo(fmt::format("{} has {}", uuid, DescribeInstances(record.instances)));
    }
  }
  checks_.Collect(until);
}

void DeviceManager::StartExclusiveWork(int index, std::string reset, std::function<Status()> work) {
  if (UsesDriverElsewhere() || cdi_.is_busy() || checks_.is_running()) {
    awaits_turn_ = true;
    return;
  }
  std::string why = fmt::format(
      fmt::runtime(reset.empty() ? "the MIG mode of GPU {} is being changed" : "GPU {} is being reset"), index);
  LogInfo(why);
  records_[node_.cards[index].uuid].reset.waits_for.clear();
  machine_.Release(std::move(why));
  exclusive_ = {node_.cards[index].uuid, std::move(reset), std::async(std::launch::async, std::move(work))};
  ++started_;
}

void DeviceManager::EndExclusiveWork() {
  const Status outcome = exclusive_.result.get();
  const std::string& uuid = exclusive_.uuid;
  machine_.Reopen();
  CardRecord& record = records_[uuid];
  const MigLayout layout = record.instances.layout();
  if (outcome) record.instances = {};
  if (exclusive_.reset.empty()) {
    if (!outcome) NoteFailure(uuid, outcome.error().message);
    return;
  }
  record.reset = {
      .wanted = record.reset.wanted, .done = exclusive_.reset, .error = outcome ? "" : outcome.error().message};
  if (!outcome) return LogWarning(fmt::format("{} cannot be reset: {}", uuid, record.reset.error));
  LogInfo(uuid + " has been reset");
  record.failure = {};
  record.unsound = "it has just been reset";  // Until the next Look().
  xid_faults_.Clear(uuid);
  checks_.Require(uuid);
  // The reset has removed the MIG instances. Recreate those that were made by hand, since no config describes them.
  for (int index = 0; index < std::ssize(node_.cards) && IsCardListCurrent() && !layout.empty(); ++index) {
    if (node_.cards[index].uuid != uuid || node_.cards[index].managed || !machine_.mig(index).is_on()) continue;
    record.instances.Change(machine_.mig(index), layout);
  }
}

bool DeviceManager::FinishReset() {
  if (!exclusive_.result.valid()) return false;
  LogInfo(fmt::format("waiting for {}", exclusive_.uuid));
  EndExclusiveWork();
  return true;
}

void DeviceManager::SyncReset(int index, const std::vector<HeldCard>& held) {
  const Card& card = node_.cards[index];
  Reset& reset = records_[card.uuid].reset;
  reset.waits_for = held.empty() ? OutsiderOf(card) : Count(std::ssize(held), "job");
  if (!reset.waits_for.empty()) return;
  reset.waits_for = "work on the other cards, such as a health check,";
  if (const Status stopped = SyncMps(index, {}, true); !stopped) LogWarning(stopped.error().message);
  StartExclusiveWork(index, reset.wanted, [this, uuid = card.uuid]() -> Status {
    BERTH_TRY(files_.Run({.command = {"nvidia-smi", "--gpu-reset", "-i", uuid},
                          .timeout = std::chrono::minutes(5),
                          .quotes_output = true}));
    return {};
  });
}

Status DeviceManager::SyncMps(int index, const std::vector<HeldCard>& held, bool changing) {
  const Card& card = node_.cards[index];
  const Portion portion = !held.empty()                      ? held.front().portion
                          : !changing && !card.parts.empty() ? card.parts.front().portion
                                                             : Portion{};
  const bool has_newcomer = std::exchange(records_[card.uuid].mps_holders, held.size()) < held.size();
  const std::optional<int> running = mps_.ReplicasOf(card);
  if (!portion.mps) {
    if (!running) return {};
    // Leave exclusive mode first: only the daemon's record shows that berth set it. On a failed card this may fail.
    const Status shared = geteuid() == 0 ? machine_.SetExclusive(index, false) : Status();
    return shared || !card.fault.empty() ? mps_.Stop(card) : shared;
  }
  busy_ = true;
  if (!running && !card.outside.empty()) return Fail("MPS cannot be started while it is used outside berth");
  if (!portion.is_part() && !node_.no_mps.empty()) return {};
  if (Status started = mps_.Ensure(card, portion.replicas, has_newcomer); !started) {
    // The failure of an already started daemon affects only its own card.
    if (portion.is_part() || running == portion.replicas) return started;
    LogWarning(node_.no_mps = started.error().message);
    mps_failure_.Note(node_.no_mps);
    return {};
  }
  // Exclusive compute mode makes a client that bypasses the daemon fail, instead of running without limits. It is not
  // set if a desktop has a context on the card, since the MPS server would then fail.
  return geteuid() == 0 && card.desktop.empty() && (running != portion.replicas || has_newcomer)
             ? machine_.SetExclusive(index, true)
             : Status();
}

Result<bool> DeviceManager::Shape(int index, const std::vector<HeldCard>& held) {
  const Card& card = node_.cards[index];
  const MigCard& mig = machine_.mig(index);
  MigInstances& instances = records_[card.uuid].instances;
  if (!card.managed) return !instances.is_changing();
  MigLayout layout = card.layout;
  for (const HeldCard& each : card.mig == MigMode::kDynamic ? held : std::vector<HeldCard>{}) {
    const MigInstance instance{each.portion.profile, each.portion.start};
    if (std::ranges::count(layout, instance) == 0) layout.push_back(instance);
  }
  const bool on = card.mig != MigMode::kOff;
  const auto exists = [&](const MigInstance& each) { return instances.Find(each.profile, each.start) != nullptr; };
  const bool mode_is_right = mig.is_on() == on && !mig.is_switching();
  if (instances.is_changing() || (instances.is_busy() && !instances.is_known())) return false;
  if (mode_is_right && layout.size() == instances.list().size() && std::ranges::all_of(layout, exists)) return true;
  if (!mode_is_right && !OutsiderOf(card).empty())
    return Fail("its MIG mode cannot change while it is used outside berth");

  if (instances.is_busy()) {
    awaits_turn_ = true;
  } else if (mode_is_right || (!on && !instances.list().empty())) {
    instances.Change(mig, std::move(layout));
    ++started_;
  } else {
    StartExclusiveWork(index, "", [api = machine_.api(), index, on] { return SetMigMode(api, index, on); });
  }
  return false;
}

// MPS must be off before MIG mode goes on, and MIG before MPS starts. MPS is off during a health check too.
Result<bool> DeviceManager::SetUp(int index, const std::vector<HeldCard>& held, bool changing, bool is_to_be_checked) {
  const Card& card = node_.cards[index];
  const bool is_mig = card.mig != MigMode::kOff;
  if (!changing && !is_mig && !BERTH_TRY(Shape(index, held))) return false;
  BERTH_TRY(SyncMps(index, held, changing || is_to_be_checked));
  if (changing || !is_mig) return !changing;
  if (!is_to_be_checked || card.mig != MigMode::kDynamic) return Shape(index, held);
  // The health check needs an instance, since CUDA cannot use a MIG card without one.
  return Shape(index, {{.portion = {.profile = card.geometry.profiles().back().name}}});
}

bool DeviceManager::Sync(int index, const std::vector<HeldCard>& held) {
  const Card& card = node_.cards[index];
  CardRecord& record = records_[card.uuid];
  busy_ |= record.reset.is_due();
  if (record.reset.is_due()) SyncReset(index, held);
  if (!IsCardListCurrent() || !card.fault.empty()) return true;
  // Leave an idle unhealthy card alone: with MIG instances, the driver would stop reporting its memory errors.
  if (held.empty() && !record.unsound.empty()) return !card.managed;
  if (checks_.IsRunning(card.uuid)) return true;
  if (Uptime() < record.failure.retry_at) return false;
  const bool changing = std::ranges::any_of(held, [&](const HeldCard& each) { return !card.Takes(each.portion); });
  const bool is_to_be_checked = held.empty() && card.outside.empty() && checks_.IsDue(card.uuid);
  const Result<bool> done = SetUp(index, held, changing, is_to_be_checked);
  if (!done) {
    NoteFailure(card.uuid, done.error().message);
    return false;
  }
  if (*done || changing) record.failure.message.clear();
  if (*done && is_to_be_checked) {
    Strings devices;
    for (const MigInstance& instance : record.instances.layout()) devices.push_back(instance.uuid);
    checks_.Start(card.uuid, devices.empty() ? Strings{card.uuid} : devices);
    ++started_;
  }
  return *done;
}

const Node& DeviceManager::Converge(const std::vector<GpuHolder>& gpu_holders) {
  const Duration until = Uptime() + kPatience;
  busy_ = !overuses_.empty() || !node_.no_mps.empty();
  bool pending = false;
  for (bool goes_on = true; goes_on;) {
    const int started = started_;
    pending = awaits_turn_ = false;
    for (int index = 0; index < std::ssize(node_.cards) && IsCardListCurrent(); ++index)
      pending |= !Sync(index, HeldOn(node_.cards[index], gpu_holders));
    if (started_ != started) Collect(until);
    goes_on = started_ != started && Uptime() < until;
  }
  pending |= exclusive_.result.valid() && exclusive_.reset.empty();
  for (int index = 0; index < std::ssize(node_.cards); ++index) {
    Card& card = node_.cards[index];
    CardRecord& record = records_[card.uuid];
    if (record.reset.is_due() && !machine_.is_open() && !exclusive_.result.valid())
      record.reset = {record.reset.wanted, record.reset.wanted, machine_.why_no_cards()};
    card.withheld = WhyWithheld(index, card);
    busy_ |= (card.mig == MigMode::kDynamic && !record.instances.list().empty()) || !record.unsound.empty() ||
             checks_.IsRunning(card.uuid) || (card.fault.empty() && checks_.IsDue(card.uuid));
    for (MigInstance& instance : card.layout) {
      const MigCard::Instance* made = record.instances.Find(instance.profile, instance.start);
      instance.uuid = made != nullptr ? made->about.uuid : "";
    }
  }
  ApplyCardStates(labels_, node_);
  Advertise(node_);  // Called again, since Advertise() withholds a MIG card that has nothing to offer.
  busy_ |= pending || (!IsCardListCurrent() && !node_.cards.empty());
  if (const auto state = node_.labels.find(kMigStateLabel); state != node_.labels.end() && state->second != "failed")
    state->second = pending ? "pending" : "success";
  return node_;
}

void DeviceManager::Rest(const std::vector<GpuHolder>& gpu_holders) {
  for (int index = 0; index < std::ssize(node_.cards) && IsCardListCurrent(); ++index) {
    if (!HeldOn(node_.cards[index], gpu_holders).empty()) continue;
    if (const Status stopped = SyncMps(index, {}, true); !stopped)
      NoteFailure(node_.cards[index].uuid, stopped.error().message);
  }
}

void DeviceManager::ReleaseDriver(const std::vector<GpuHolder>& gpu_holders, const std::string& why) {
  if (stands_aside_) return;
  awaits_turn_ = false;
  Collect({});
  Rest(gpu_holders);
  const auto has_daemon = [&](const Card& card) { return mps_.ReplicasOf(card).has_value(); };
  if (UsesDriverElsewhere() || (IsCardListCurrent() && std::ranges::any_of(node_.cards, has_daemon))) return;
  machine_.Release(why);
  for (auto& [uuid, record] : records_) record.instances = {};  // Another program may change them now.
  stands_aside_ = true;
}

void DeviceManager::EndMpsWork(const GpuHolder& holder, const std::vector<pid_t>& pids) const {
  for (const HeldCard& held : holder.cards) {
    if (!held.portion.mps || pids.empty()) continue;
    StartDetached([ask = mps_.CommandSenderOf({.uuid = held.uuid}), pids] {
      TerminateMpsClients(ask, [&](pid_t pid) { return std::ranges::count(pids, pid) > 0; });
    });
  }
}

}  // namespace berth::devices
