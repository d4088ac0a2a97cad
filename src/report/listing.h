// The tables of `berth get`.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "document/value.h"

namespace berth::report {

struct ListingStyle {
  Time now;
  bool wide = false;
  bool namespaces = false;
  bool kinds = false;  // Names as KIND/NAME.
  bool headers = true;
  bool labels = false;
};

// Takes objects of one kind, and at least one.
std::string FormatListing(const std::vector<Value>& objects, const ListingStyle& style);

// The columns of one object, without its name, as pairs of a heading and a cell.
using Cells = std::vector<std::pair<std::string, std::string>>;
Cells CellsOf(const Value& object, const ListingStyle& style);

std::string FormatTaints(const Value& taints, const Value& labels = {});
// For people: "0.5" for "500m".
std::string FormatQuantityText(std::string_view resource, const Value& quantity);
// "2/8", from a pair of quantities.
std::string FormatUse(std::string_view resource, const Value& used, const Value& total);
// The same for a node's GPUs, with those that go by other names: "1/2,mig-1g.10gb:0/7".
std::string FormatGpuUse(const Value& used, const Value& total);

// What each of a workload's pods asks for, as far as the object itself says.
std::string AskedGpus(const Value& owner);

}  // namespace berth::report
