#include "devices/nvidia/mig_card.h"

#include <algorithm>
#include <array>
#include <optional>

#include "model/gpu_model.h"

namespace berth::devices {
namespace {

using nvml::kSuccess;

// Each release of the driver adds kinds of profile, and refuses the numbers that it does not know.
constexpr unsigned kMaxKinds = 64;
constexpr unsigned kAnySize = 0;

// The suffix of a MIG profile's name, such as "+me", for NVML's profile number `kind`.
std::string EndingOf(unsigned kind) {
  static const Strings kEndings{"", "",     "",     "",     "",    "",    "",        "+me",     "+me",
                                "", "+gfx", "+gfx", "+gfx", "-me", "-me", "+me.all", "+me.all", "+gfx"};
  return kind < kEndings.size() ? kEndings[kind] : fmt::format("+kind{}", kind);
}

// The most instances of a profile on the card. Some drivers report wrong counts for the A30.
int MostOf(const MigProfile& profile, const Card& card) {
  const GpuModel& a30 = *FindGpuModel("A30");
  const MigGeometry known = card.pci_id == a30.pci_id ? UsualGeometry(a30) : MigGeometry();
  return (known.Find(profile.name) != nullptr ? *known.Find(profile.name) : profile).most;
}

std::vector<nvml::ComputeProfileInfo> ComputeProfilesOf(const nvml::Functions& api, nvml::GpuInstance instance) {
  std::vector<nvml::ComputeProfileInfo> profiles;
  nvml::Code code = kSuccess;
  for (unsigned kind = 0; kind < kMaxKinds && code != nvml::kInvalidArgument; ++kind) {
    nvml::ComputeProfileInfo info{};
    code = api.compute_profile(instance, kind, 0, &info);
    if (code == kSuccess) profiles.push_back(info);
  }
  return profiles;
}

std::map<std::string, int> FiguresOf(const nvml::GpuProfileInfo& info) {
  return {{"multiprocessors", info.multiprocessors}, {"engines.copy", info.copy_engines},
          {"engines.decoder", info.decoders},        {"engines.encoder", info.encoders},
          {"engines.jpeg", info.jpeg_engines},       {"engines.ofa", info.ofa_engines}};
}

}  // namespace

MigCard::MigCard(const nvml::Functions& api, nvml::Device device, const Card& card) : api_(&api), device_(device) {
  std::vector<MigProfile> profiles;
  for (unsigned kind = 0; device != nullptr && kind < kMaxKinds; ++kind) {
    nvml::GpuProfileInfo info{};
    std::array<nvml::InstancePlacement, size_t{4} * kMaxSlices> places{};
    unsigned count = places.size();
    if (api.gpu_profile(device, kind, &info) != kSuccess ||
        api.placements(device, info.id, places.data(), &count) != kSuccess)
      continue;
    MigProfile profile{.compute = static_cast<int>(info.slices),
                       .size = static_cast<int>(places[0].size),
                       .most = static_cast<int>(info.most),
                       .memory = Mebibytes(static_cast<std::int64_t>(info.mebibytes)),
                       .figures = FiguresOf(info)};
    profile.name = NameMigProfile(profile.compute, profile.memory, card.memory) + EndingOf(kind);
    profile.most = MostOf(profile, card);
    for (unsigned i = 0; i < count; ++i) {
      if (places[i].start + places[i].size <= kMaxSlices) profile.starts.push_back(static_cast<int>(places[i].start));
    }
    std::ranges::sort(profile.starts);
    if (!profile.starts.empty() && profile.most > 0 && profile_ids_.emplace(profile.name, info.id).second)
      profiles.push_back(std::move(profile));
  }
  std::ranges::stable_sort(profiles, {},
                           [](const MigProfile& profile) { return std::pair(profile.size, profile.compute); });
  geometry_ = MigGeometry(std::move(profiles));
}

bool MigCard::is_on() const {
  unsigned current = 0;
  unsigned pending = 0;
  return device_ != nullptr && api_->mig_mode(device_, &current, &pending) == kSuccess && current != 0;
}

bool MigCard::is_switching() const {
  unsigned current = 0;
  unsigned pending = 0;
  return device_ != nullptr && api_->mig_mode(device_, &current, &pending) == kSuccess && current != pending;
}

bool MigCard::may_list() const {
  std::array<nvml::GpuInstance, kMaxSlices> found{};
  unsigned count = found.size();
  return profile_ids_.empty() || !is_on() ||
         api_->gpu_instances(device_, profile_ids_.begin()->second, found.data(), &count) != nvml::kNoPermission;
}

std::vector<nvml::ComputeInstance> MigCard::ComputeInstancesOf(nvml::GpuInstance instance, unsigned slices) const {
  std::vector<nvml::ComputeInstance> all;
  for (const nvml::ComputeProfileInfo& info : ComputeProfilesOf(*api_, instance)) {
    std::array<nvml::ComputeInstance, kMaxSlices> found{};
    unsigned count = found.size();
    if (slices != kAnySize && info.slices != slices) continue;
    if (api_->compute_instances(instance, info.id, found.data(), &count) == kSuccess)
      all.insert(all.end(), found.begin(), found.begin() + count);
  }
  return all;
}

std::vector<MigCard::Instance> MigCard::List() const {
  std::vector<Instance> instances;
  if (!is_on()) return instances;
  for (const auto& [name, id] : profile_ids_) {
    std::array<nvml::GpuInstance, kMaxSlices> found{};
    unsigned count = found.size();
    if (api_->gpu_instances(device_, id, found.data(), &count) != kSuccess) continue;
    for (unsigned i = 0; i < count; ++i) {
      if (nvml::GpuInstanceInfo info{}; api_->gpu_instance_info(found[i], &info) == kSuccess)
        instances.push_back({{name, static_cast<int>(info.placement.start)}, found[i], info.id});
    }
  }
  unsigned most = 0;
  api_->most_mig_devices(device_, &most);
  for (unsigned index = 0; index < most; ++index) {
    nvml::Device device = nullptr;
    unsigned id = 0;
    std::array<char, nvml::kTextSize> uuid{};
    if (api_->mig_device(device_, index, &device) != kSuccess || api_->gpu_instance_id(device, &id) != kSuccess)
      continue;
    const auto instance = std::ranges::find(instances, id, &Instance::id);
    if (instance == instances.end() || api_->uuid(device, uuid.data(), uuid.size()) != kSuccess) continue;
    instance->about.uuid = uuid.data();
    api_->compute_instance_id(device, &instance->compute_id);
  }
  for (Instance& instance : instances) {
    MigInstance& about = instance.about;
    if (!about.uuid.empty() && ComputeInstancesOf(instance.handle, geometry_.Find(about.profile)->compute).empty())
      about.profile.insert(0, "split ");
  }
  std::ranges::sort(instances, {}, [](const Instance& instance) { return instance.about.start; });
  return instances;
}

Status MigCard::SetMode(const nvml::Functions& api, nvml::Device device, bool on) {
  nvml::Code activation = kSuccess;
  const nvml::Code code = api.set_mig_mode(device, on ? 1 : 0, &activation);
  const nvml::Code worst = code != kSuccess ? code : activation;
  if (worst == kSuccess) return {};
  // Undo a pending mode change, which would take effect at the next reset, perhaps long after anyone wanted it.
  if (code == kSuccess && activation != nvml::kResetRequired) api.set_mig_mode(device, on ? 0 : 1, &activation);
  return Fail("MIG mode cannot be turned {}: {}{}", on ? "on" : "off", api.Describe(worst),
              worst == nvml::kInUse           ? "; stop what has the card open, such as a monitor"
              : worst == nvml::kResetRequired ? "; reboot the node"
              : worst == nvml::kNoPermission  ? "; run berth as root"
                                              : "");
}

Status MigCard::Check(nvml::Code code, std::string_view doing, const MigInstance& instance) const {
  if (code == kSuccess) return {};
  return Fail("{} at {} cannot be {}: {}", instance.profile, instance.start, doing, api_->Describe(code));
}

// Creates the compute instance that CUDA needs. If two profiles span all slices, only one has all the SMs.
Status MigCard::Fill(nvml::GpuInstance handle, const MigInstance& instance) const {
  std::optional<nvml::ComputeProfileInfo> largest;
  for (const nvml::ComputeProfileInfo& info : ComputeProfilesOf(*api_, handle)) {
    if (static_cast<int>(info.slices) == geometry_.Find(instance.profile)->compute &&
        (!largest || info.multiprocessors > largest->multiprocessors))
      largest = info;
  }
  nvml::ComputeInstance made = nullptr;
  return Check(largest ? api_->create_compute_instance(handle, largest->id, &made) : nvml::kNotSupported, "cut",
               instance);
}

Status MigCard::Destroy(const Instance& instance) const {
  for (const nvml::ComputeInstance part : ComputeInstancesOf(instance.handle, kAnySize))
    BERTH_TRY(Check(api_->destroy_compute_instance(part), "removed", instance.about));
  return Check(api_->destroy_gpu_instance(instance.handle), "removed", instance.about);
}

Status MigCard::Become(const MigLayout& layout) const {
  MigLayout missing = layout;
  for (const Instance& instance : List()) {
    const auto is_this = [&](const MigInstance& each) {
      return each.IsAt(instance.about.profile, instance.about.start);
    };
    if (std::erase_if(missing, is_this) == 0) {
      BERTH_TRY(Destroy(instance));
    } else if (instance.about.uuid.empty()) {
      BERTH_TRY(Fill(instance.handle, instance.about));
    }
  }
  for (const MigInstance& instance : missing) {
    const MigProfile* profile = geometry_.Find(instance.profile);
    if (profile == nullptr) return Check(nvml::kNotSupported, "cut", instance);
    const nvml::InstancePlacement place{static_cast<unsigned>(instance.start), static_cast<unsigned>(profile->size)};
    nvml::GpuInstance made = nullptr;
    BERTH_TRY(
        Check(api_->create_gpu_instance(device_, profile_ids_.at(profile->name), &place, &made), "cut", instance));
    BERTH_TRY(Fill(made, instance));
  }
  return {};
}

}  // namespace berth::devices
