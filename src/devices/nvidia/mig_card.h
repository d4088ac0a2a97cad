// One real card's MIG instances, through NVML.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "devices/nvidia/nvml_api.h"
#include "model/node.h"

namespace berth::devices {

class MigCard {
 public:
  struct Instance {
    MigInstance about;  // If the instance is split into smaller compute instances, its profile starts with "split ".
    nvml::GpuInstance handle = nullptr;
    unsigned id = 0;
    unsigned compute_id = 0;
  };

  // Reads the card's MIG profiles. `api` must outlive this object.
  MigCard(const nvml::Functions& api, nvml::Device device, const Card& card);

  [[nodiscard]] const MigGeometry& geometry() const { return geometry_; }
  [[nodiscard]] bool is_on() const;
  [[nodiscard]] bool is_switching() const;  // Whether the MIG mode will change at the card's next reset.
  [[nodiscard]] bool may_list() const;
  // This and Become() can take ten seconds on a busy card.
  [[nodiscard]] std::vector<Instance> List() const;

  // Turns MIG mode on or off. This resets an A100, which fails while anything has the card open.
  [[nodiscard]] static Status SetMode(const nvml::Functions& api, nvml::Device device, bool on);
  // Destroys the instances that `layout` lacks, and creates those that the card lacks. The others may be in use.
  [[nodiscard]] Status Become(const MigLayout& layout) const;

 private:
  [[nodiscard]] Status Check(nvml::Code code, std::string_view doing, const MigInstance& instance) const;
  [[nodiscard]] std::vector<nvml::ComputeInstance> ComputeInstancesOf(nvml::GpuInstance instance,
                                                                      unsigned slices) const;
  [[nodiscard]] Status Fill(nvml::GpuInstance handle, const MigInstance& instance) const;
  [[nodiscard]] Status Destroy(const Instance& instance) const;

  const nvml::Functions* api_;
  nvml::Device device_;
  MigGeometry geometry_;
  std::map<std::string, unsigned> profile_ids_;
};

}  // namespace berth::devices
