#include "model/gpu_names.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "model/gpu_vendor.h"

namespace berth::inline model {
namespace {

Strings WordsOfProduct(std::string_view product) {
  std::string text(product.substr(0, product.find("-MIG-")));
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  return Words(text);
}

}  // namespace

bool IsGpuModel(std::string_view name, std::string_view product) {
  const Strings words = Words(Lower(Join(WordsOfProduct(product), " ")));
  const Strings wanted = WordsOfProduct(name);
  return !wanted.empty() &&
         std::ranges::all_of(wanted, [&](const std::string& word) { return Contains(words, Lower(word)); });
}

std::string ShortNameOfGpu(std::string_view product) {
  Strings words = WordsOfProduct(product);
  std::erase_if(words, [](const std::string& word) {
    return Contains({"NVIDIA", "Tesla", "GeForce", "AMD", "Instinct", "SHARED"}, word);
  });
  return Join(words, "-");
}

size_t FindGpuModelOn(const Strings& models, const Node& node) {
  std::set<std::string> products;
  for (const Card& card : node.cards) products.insert(card.product);
  for (size_t i = 0; node.devices && i < node.devices->gpus.size(); ++i) products.insert(node.devices->gpus[i].product);
  products.erase("");
  if (products.empty()) products.insert(GpuProductOf(node.labels));
  const auto is_there = [&](const std::string& model) {
    return std::ranges::any_of(products, [&](const std::string& product) { return IsGpuModel(model, product); });
  };
  return std::ranges::find_if(models, is_there) - models.begin();
}

}  // namespace berth::inline model
