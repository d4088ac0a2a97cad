// A merge patch, and as much of a strategic one as berth sends.
#pragma once

#include "document/value.h"

namespace berth::testing {

inline void ApplyPatch(Value& into, const Value& patch) {
  for (size_t i = 0; i < patch.keys().size(); ++i) {
    const std::string& key = patch.keys()[i].name;
    const Value& value = patch.items()[i];
    if (value.is_null() || key.starts_with("$deleteFromPrimitiveList/")) {
      into.Erase(value.is_null() ? key : Split(key, '/').back());
    } else if (key == "conditions") {
      for (const Value& condition : value.items()) {
        std::erase_if(into.At(key).items(), [&](const Value& old) { return old["type"] == condition["type"]; });
        into.At(key).Append(condition);
      }
    } else {
      if (value.is_map()) {
        ApplyPatch(into.At(key), value);
      } else {
        into.At(key) = value;
      }
    }
  }
}

}  // namespace berth::testing
