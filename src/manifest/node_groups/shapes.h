// The catalogue of the clouds' machines. shapes.yaml has the built-in one, and says what its fields mean.
#pragma once

#include <map>

#include "api/field.h"
#include "document/source.h"
#include "model/money.h"

namespace berth::manifest {

struct MachineShape {
  std::string cloud;
  std::string name;
  std::string gpu_model;
  std::string resource;  // By which its GPUs are asked for.
  std::int64_t gpus = 0;
  std::int64_t milli_cpus = 0;
  Bytes memory;
  std::optional<Money> price;  // Both are for the whole machine.
  std::optional<Money> preemptible_price;
  bool preemptible = false;
  bool rdma = false;
  std::map<std::string, Strings> regions;
};

const std::vector<MachineShape>& KnownShapes();
const MachineShape* FindShape(std::string_view cloud, std::string_view name);
// For the whole process, before anything has been read. A file with a mistake changes nothing.
Status OverrideShapes(const Source& file);

std::optional<Money> ReadMoney(const Field& field);

}  // namespace berth::manifest
