// The text of an input file, with the name by which messages refer to it.
#pragma once

#include <string>

namespace berth::inline document {

struct Source {
  std::string name;
  std::string text;
};

}  // namespace berth::inline document
