// Parses manifest files into objects of the kinds that berth reads.
#pragma once

#include <string>
#include <vector>

#include "api/loaded.h"

namespace berth::checks {

// Expands Lists into their items. An object without a valid kind or name is reported as an error and left out.
Loaded Load(const std::vector<Source>& sources, const std::string& default_namespace, Findings& findings);
Loaded LoadDocument(Value document, const std::string& default_namespace, Findings& findings);

// "skipped 2 objects that berth does not use: Service/web, Secret/token", or "".
std::string DescribeSkipped(const Loaded& loaded);
// The same, without the objects that `plan` reads.
std::string DescribeUnused(const Loaded& loaded);

}  // namespace berth::checks
