// Device selectors in CEL, as Kubernetes defines their variable `device`.
#pragma once

#include "api/field.h"
#include "model/device_claim.h"

namespace berth::manifest {

// Compiles each expression once. A selector remembers its result for each kind of device: those that agree in all that
// the expression reads.
class SelectorCache {
 public:
  // Reads a list of {cel: {expression: TEXT}}.
  std::vector<std::shared_ptr<const DeviceSelector>> Read(const Field& selectors);

 private:
  std::map<std::string, std::shared_ptr<const DeviceSelector>> compiled_;
  size_t kept_ = 0;
};

}  // namespace berth::manifest
