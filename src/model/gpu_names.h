// The short names by which people choose a GPU model, such as "H100" or "A100-80GB".
#pragma once

#include "model/node.h"

namespace berth::inline model {

// Whether each word of `name` is a word of the product, in any case. So "A10" is no "NVIDIA A100".
bool IsGpuModel(std::string_view name, std::string_view product);
// A product without its maker and its MIG profile: "H100-80GB-HBM3".
std::string ShortNameOfGpu(std::string_view product);
// The position of the first of `models` that the node has a card of; the size of `models` if it has none.
size_t FindGpuModelOn(const Strings& models, const Node& node);

}  // namespace berth::inline model
