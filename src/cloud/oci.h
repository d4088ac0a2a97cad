// Oracle Cloud's instances. With RDMA, those of one group and availability domain share a compute cluster. That, and a
// shared volume, are made when first needed and never deleted.
#pragma once

#include "cloud/provider.h"

namespace berth::cloud {

std::unique_ptr<Provider> MakeOci(const CloudAccount& account, Outside& outside);

}  // namespace berth::cloud
