// A hash table that cannot be iterated, so that no decision can depend on its order.
#pragma once

#include <cstdint>
#include <unordered_map>

namespace berth::engine {

// Pointers to values stay valid when other entries are added or erased.
template <class Key, class T>
class Lookup {
 public:
  T& operator[](const Key& key) { return table_[key]; }
  [[nodiscard]] T* Find(const Key& key) {
    const auto found = table_.find(key);
    return found == table_.end() ? nullptr : &found->second;
  }
  [[nodiscard]] const T* Find(const Key& key) const { return const_cast<Lookup*>(this)->Find(key); }
  // `key` may refer into the value being erased.
  void Erase(const Key& key) {
    if (const auto found = table_.find(key); found != table_.end()) table_.erase(found);
  }
  void Clear() {
    if (!table_.empty()) table_.clear();
  }
  [[nodiscard]] size_t size() const { return table_.size(); }

 private:
  std::unordered_map<Key, T> table_;
};

// Folds a word into a hash.
constexpr std::uint64_t Mix(std::uint64_t hash, std::uint64_t word) {
  const auto product = static_cast<unsigned __int128>(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

}  // namespace berth::engine
