// A GpuMachine: berth's record of one machine, from before it is ordered until the cloud has said that it is gone. It
// keeps its group's spec, so that the machine can be found and removed whatever becomes of the group.
#pragma once

#include "manifest/node_groups/node_group.h"

namespace berth::manifest {

// On a GpuMachine: when its cloud gave notice.
inline constexpr const char* kNoticeAnnotation = "berth.dev/notice";

struct GpuMachine {
  enum class Phase : std::uint8_t { kBooting, kReady, kCordoned, kRemoving };
  // What its cloud is doing to it. It is overdue once the period of its notice has passed.
  enum class Fate : std::uint8_t { kSound, kNoticed, kOverdue, kDead };

  std::string name;
  std::shared_ptr<const NodeGroup> group;  // As it was at the order.
  std::string domain;
  std::string batch;  // The same for machines that are of use only together.
  std::string workload;
  std::string title;  // Of that workload.
  Time ordered;
  std::optional<Money> price;

  Phase phase = Phase::kBooting;
  Fate fate = Fate::kSound;
  std::string id;         // The cloud's.
  std::string node;       // Once it has joined.
  std::string operation;  // The cloud's, if it has such.
  std::optional<Time> notice;
  bool unwanted = false;  // It goes as soon as it is idle.
  std::string message;

  bool operator==(const GpuMachine&) const = default;
};

GpuMachine ReadGpuMachine(const Value& object);
Value WriteGpuMachine(const GpuMachine& machine);

// Whether a node must stay for this pod. A DaemonSet's or a static pod goes with its node.
bool KeepsNode(const Value& pod);

}  // namespace berth::manifest
