// What a pod on Kubernetes needs for NCCL to use InfiniBand or RoCE, and how a cluster's nodes can give it.
#pragma once

#include "api/field.h"
#include "model/node.h"

namespace berth::workloads {

// By its adapters, its resources or its cloud's labels.
bool HasRdma(const Node& node);

// These take a pod or a template.
bool HasRdmaDevices(const Value& pod);
// For one that is to span nodes: warns if NCCL would fall back to TCP in it.
void CheckRdma(const Field& pod);

struct RdmaOffer {
  std::string resource;  // Or else the host's devices,
  std::string label;     // on the nodes that have this.
  std::string adapters;  // For NCCL_IB_HCA; empty where the node sets that itself.
};

// For a pod of so many GPUs, the most widespread first. The host's devices need a privileged container, which sees all
// cards. So they are offered only where the pod takes them all, or with `host_only`.
std::vector<RdmaOffer> FindRdmaOffers(const std::vector<const Node*>& nodes, std::int64_t gpus, bool host_only);
// `may_lock` says whether its namespace allows IPC_LOCK.
void GiveRdma(Value& pod, const RdmaOffer& offer, bool may_lock);

}  // namespace berth::workloads
