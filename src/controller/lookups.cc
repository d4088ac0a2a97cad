#include "controller/lookups.h"

#include "document/json.h"
#include "kube/any_kind.h"
#include "workloads/parents.h"

namespace berth::controller {
namespace {

Value WhatPodsInherit(const Value& object) {
  Value kept = Value::Map({{"metadata", Value::Map({{"ownerReferences", object["metadata"]["ownerReferences"]}})}});
  workloads::InheritLabels(kept, object);
  return kept;
}

}  // namespace

const Result<Value>* Lookups::Find(const std::string& ns, const Value& reference) {
  const std::string id = ns + ToJson(reference);
  const auto [found, is_new] = entries_.try_emplace(id, Entry{ns, reference});
  Entry& entry = found->second;
  entry.is_used = true;
  if (is_new) {
    ++unanswered_;
    Ask(id, entry);
  }
  return entry.answer ? &*entry.answer : nullptr;
}

void Lookups::Ask(const std::string& id, Entry& entry) {
  entry.is_asked = true;
  kube::FetchMetadata(api_, entry.ns, entry.reference, [this, id](const Result<Value>& reply) {
    Entry& same = entries_.at(id);
    same.is_asked = false;
    unanswered_ -= same.answer ? 0 : 1;
    if (!reply && same.answer && *same.answer) return;  // What was read last still holds.
    Result<Value> answer = reply.map(WhatPodsInherit);
    changed_ |= !same.answer || same.answer->value_or(Value()) != answer.value_or(Value()) ||
                (!answer && answer.error().code != same.answer->error().code);
    same.answer = std::move(answer);
  });
}

void Lookups::Refresh() {
  std::erase_if(entries_, [](const auto& entry) { return !entry.second.is_used && !entry.second.is_asked; });
  for (auto& [id, entry] : entries_) {
    if (std::exchange(entry.is_used, false) && !entry.is_asked) Ask(id, entry);
  }
}

}  // namespace berth::controller
