// The simulated cloud. Its machines are SimulatedNodes, and each errand is done at once.
#pragma once

#include "control/machines/errands.h"
#include "control/machines/inventory.h"

namespace berth {

class SimulatedErrands final : public Errands, Depot, Provider {
 public:
  // Stores the object, or removes it if that is null.
  using Write = std::function<void(const ObjectKey&, const Value*)>;

  // Both must outlive it.
  SimulatedErrands(const Inventory& inventory, const Clock& clock, Write write)
      : inventory_(inventory), clock_(clock), write_(std::move(write)) {}

  void Run(const std::string& /*lane*/, const CloudAccount& /*account*/, Errand errand) override {
    errand(*this, *this)();
  }

 private:
  Status Save(const GpuMachine& machine) override;
  Status Forget(const GpuMachine& machine, const Strings& nodes) override;
  // Only berth places pods here, and it goes by Inventory::Mark().
  Status Dress(const GpuMachine& /*machine*/, const std::string& /*node*/, bool /*cordoned*/) override { return {}; }
  Result<std::string> FindTenant(const std::string& /*node*/, bool /*lost*/) override { return ""; }

  CloudResult<CloudInstance> Bring(const GpuMachine& machine) override;
  CloudResult<Removal> Remove(const GpuMachine& machine) override;
  CloudResult<std::vector<CloudInstance>> Survey() override { return {}; }

  const Inventory& inventory_;
  const Clock& clock_;
  Write write_;
};

}  // namespace berth
