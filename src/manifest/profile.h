// HardwareProfile, in the dashboard and the infrastructure group of Open Data Hub.
#pragma once

#include <string>
#include <vector>

#include "manifest/card_wish.h"
#include "manifest/field.h"

namespace berth {

struct HardwareProfile {
  std::string display_name;
  bool enabled = true;
  Resources defaults;
  Labels node_selector;
  std::vector<Toleration> tolerations;
  std::string queue;
  std::string priority_class;
  CardWish wish;
  std::string fault;
};

HardwareProfile ReadHardwareProfile(const Field& object);

}  // namespace berth
