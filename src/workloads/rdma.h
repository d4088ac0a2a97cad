// What a pod on Kubernetes needs for NCCL to use InfiniBand or RoCE, and how a cluster's nodes can give it.
#pragma once

#include "api/field.h"
#include "model/node.h"

namespace berth::workloads {

// Whether the node has RDMA, judging by its adapters, its resources or its cloud's labels.
bool HasRdma(const Node& node);

// Whether a pod or template can open RDMA devices: a container is privileged or requests an RDMA resource.
bool HasRdmaDevices(const Value& pod);
// Warns if NCCL would fall back to TCP in this pod or template of a multi-node workload.
void CheckRdma(const Field& pod);

struct RdmaOffer {
  std::string resource;  // The RDMA resource to request; empty to mount the host's devices instead.
  std::string label;     // With the host's devices: a label that the node must have, if any.
  std::string adapters;  // For NCCL_IB_HCA; empty where the node sets that itself.
};

// Ways to give RDMA to a pod with `gpus` GPUs, the most widely available first. The host's devices need a privileged
// container, which sees all GPUs, so they are offered only if the pod takes all of a node's GPUs, or with `host_only`.
std::vector<RdmaOffer> FindRdmaOffers(const std::vector<const Node*>& nodes, std::int64_t gpus, bool host_only);
// Changes the pod to use `offer`. `may_lock` says whether the pod's namespace allows IPC_LOCK.
void GiveRdma(Value& pod, const RdmaOffer& offer, bool may_lock);

}  // namespace berth::workloads
