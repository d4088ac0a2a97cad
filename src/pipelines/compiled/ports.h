// What goes into a task, or comes out of it.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "document/value.h"

namespace berth::pipelines {

// A parameter or artifact value, shared since each loop iteration sees the whole list. During validation, a null
// pointer is a value that is not known yet. A null Value is one that is absent.
using Datum = std::shared_ptr<const Value>;
inline Datum Known(Value value) { return std::make_shared<const Value>(std::move(value)); }

using Data = std::map<std::string, Datum, std::less<>>;

enum class PortType : std::uint8_t { kParameter, kArtifact };
inline constexpr std::array kPortTypes{PortType::kParameter, PortType::kArtifact};
// The port type's key in the compiled pipeline.
inline const char* SectionOf(PortType type) { return type == PortType::kParameter ? "parameters" : "artifacts"; }

struct Ports {
  Data parameters;
  Data artifacts;  // Each a list of {name, type, uri, metadata}.

  Data& operator[](PortType type) { return type == PortType::kParameter ? parameters : artifacts; }
  const Data& operator[](PortType type) const { return type == PortType::kParameter ? parameters : artifacts; }
};

}  // namespace berth::pipelines
