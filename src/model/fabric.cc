#include "model/fabric.h"

namespace berth::inline model {

const Strings& CloudLevels() {
  static const Strings kLevels{kNetworkLabel,
                               kNebiusFabricLabel,
                               "topology.nebius.com/tier-2",
                               "topology.nebius.com/tier-1",
                               "topology.nebius.com/tier-0",
                               kOciFabricLabel,
                               "oci.oraclecloud.com/rdma.network_block_id",
                               "oci.oraclecloud.com/rdma.local_block_id",
                               "oci.oraclecloud.com/host.gpu_memory_fabric_id"};
  return kLevels;
}

std::string_view RdmaFabricOf(const Labels& labels) {
  for (const char* label : {kNetworkLabel, kNebiusFabricLabel, kOciFabricLabel}) {
    if (const auto found = labels.find(label); found != labels.end() && NamesDomain(found->second))
      return found->second;
  }
  return "";
}

}  // namespace berth::inline model
