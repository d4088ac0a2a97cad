#include "manifest/core/storage.h"

#include <algorithm>

#include "manifest/core/selectors.h"
#include "model/queue.h"

namespace berth::manifest {
namespace {

NodeTerm NodeNamed(Operator op, Strings names) { return {.fields = {{"metadata.name", op, std::move(names)}}}; }

// A volume's zone and region labels restrict it to nodes with matching labels, or with no zone or region label at all.
void AddZones(const Labels& labels, std::vector<std::vector<NodeTerm>>& places) {
  static const Strings kKeys{"topology.kubernetes.io/zone", "topology.kubernetes.io/region",
                             "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"};
  for (size_t i = 0; i < kKeys.size(); ++i) {
    const auto label = labels.find(kKeys[i]);
    if (label == labels.end()) continue;
    Strings zones = Split(label->second, '_');  // Multiple zones are separated by "__".
    std::erase(zones, "");
    std::vector<NodeTerm>& terms = places.emplace_back(1);
    for (const std::string& key : kKeys) terms.front().labels.push_back({key, Operator::kDoesNotExist});
    terms.push_back({{{kKeys[i], Operator::kIn, zones}}});
    if (i >= 2) terms.push_back({{{kKeys[i], Operator::kDoesNotExist}, {kKeys[i - 2], Operator::kIn, zones}}});
  }
}

bool IsAt(const std::vector<std::vector<NodeTerm>>& places, const Node& node) {
  return std::ranges::all_of(places, [&](const auto& terms) { return MatchesAny(terms, node); });
}

// Converts lists of node terms that must all match into one equivalent list, of which any term may match.
std::vector<NodeTerm> Flatten(const std::vector<std::vector<NodeTerm>>& places) {
  std::vector<NodeTerm> all{NodeNamed(Operator::kNotIn, {})};
  for (const std::vector<NodeTerm>& terms : places) {
    for (const NodeTerm& so_far : std::exchange(all, {})) {
      for (NodeTerm term : terms) {
        if (term.labels.empty() && term.fields.empty()) continue;
        std::ranges::copy(so_far.labels, std::back_inserter(term.labels));
        if (so_far.fields != NodeNamed(Operator::kNotIn, {}).fields)
          std::ranges::copy(so_far.fields, std::back_inserter(term.fields));
        all.push_back(std::move(term));
      }
    }
  }
  return all;
}

}  // namespace

bool IsStorageKind(std::string_view kind) {
  return kind == "PersistentVolumeClaim" || kind == "PersistentVolume" || kind == "StorageClass";
}

Storage::VolumeTerms Storage::ReadTerms(const Field& object, const Field& size) {
  const Field spec = object["spec"];
  return {.storage_class = object["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"].Text(
              spec["storageClassName"].Text()),
          .mode = spec["volumeMode"].Text("Filesystem"),
          .attributes_class = spec["volumeAttributesClassName"].Text(),
          .access = spec["accessModes"].Texts(),
          .bytes = size["storage"].Amount(kMemory),
          .version = object["metadata"]["resourceVersion"].Text(),
          .deleting = IsBeingDeleted(object.value())};
}

void Storage::SetClaim(const std::string& id, const Field& object) {
  constexpr size_t kRefusalsKept = 16;
  const Field annotations = object["metadata"]["annotations"];
  VolumeClaim claim{.terms = ReadTerms(object, object["spec"]["resources"]["requests"]),
                    .uid = UidOf(object.value()),
                    .selector = ReadLabelSelector(object["spec"]["selector"]),
                    .volume = object["spec"]["volumeName"].Text(),
                    .selected_node = annotations[kSelectedNodeAnnotation].Text()};
  claim.bound = !claim.volume.empty() && (!complete_ || annotations["pv.kubernetes.io/bind-completed"]);
  VolumeClaim& known = claims_[id];
  if (known.uid == claim.uid && !claim.bound) {
    claim.refused_on = std::move(known.refused_on);
    if (!known.selected_node.empty() && !known.assumed && claim.selected_node.empty())
      claim.refused_on.push_back(known.selected_node);
    if (claim.refused_on.size() > kRefusalsKept) claim.refused_on.erase(claim.refused_on.begin());
  }
  known = std::move(claim);
}

Storage::Volume Storage::ReadVolume(const Field& object) {
  const Field spec = object["spec"];
  Volume volume{.terms = ReadTerms(object, spec["capacity"]),
                .labels = object["metadata"]["labels"].TextMap(),
                .driver = spec["csi"]["driver"].Text(),
                .claim_uid = spec["claimRef"]["uid"].Text(),
                .available = object["status"]["phase"].Text("Available") == "Available"};
  if (spec["claimRef"]) volume.claim = spec["claimRef"]["namespace"].Text() + "/" + spec["claimRef"]["name"].Text();
  if (spec["nodeAffinity"]["required"]) volume.places.push_back(ReadNodeTerms(spec["nodeAffinity"]["required"]));
  AddZones(volume.labels, volume.places);
  return volume;
}

void Storage::Set(const ObjectKey& key, const Value* object) {
  Findings ignored;
  if (key.kind == "PersistentVolumeClaim") {
    const std::string id = key.ns + "/" + key.name;
    if (object != nullptr) {
      SetClaim(id, Field(*object, ignored));
    } else {
      claims_.erase(id);
    }
  } else if (key.kind == "PersistentVolume") {
    volumes_.erase(key.name);
    unbound_.erase(key.name);
    if (object == nullptr) return;
    const Volume& volume = volumes_[key.name] = ReadVolume(Field(*object, ignored));
    // A volume that is already Bound stays a candidate for its claim until the claim is seen as bound too.
    const auto claim = claims_.find(volume.claim);
    if (volume.available || (claim != claims_.end() && !claim->second.bound)) unbound_.insert(key.name);
  } else if (classes_.erase(key.name); object != nullptr) {
    Class& made = classes_[key.name] = {(*object)["volumeBindingMode"].text() == "WaitForFirstConsumer",
                                        (*object)["provisioner"].text()};
    for (const Value& topology : (*object)["allowedTopologies"].items()) {
      Selector& selector = made.topologies.emplace_back().labels;
      for (const Value& label : topology["matchLabelExpressions"].items())
        selector.push_back({label["key"].text(), Operator::kIn, label["values"].AsStrings()});
    }
  }
}

std::optional<Wait> Storage::WhyUnusable(const std::string& ns, const std::string& name) const {
  const auto fault = [&](Reason reason, std::string_view what) {
    return Wait{reason, fmt::format("its claim {} {}", Quoted(name), what)};
  };
  const auto found = claims_.find(ns + "/" + name);
  if (found == claims_.end()) return fault(Reason::kInvalid, "does not exist; create it");
  const VolumeClaim& claim = found->second;
  if (claim.terms.deleting) return fault(Reason::kInvalid, "is being deleted");
  if (claim.bound) {
    if (volumes_.contains(claim.volume)) return std::nullopt;
    return fault(Reason::kInvalid, fmt::format("is bound to volume {}, which does not exist", Quoted(claim.volume)));
  }
  const auto kind = classes_.find(claim.terms.storage_class);
  if (kind == classes_.end() && !claim.terms.storage_class.empty())
    return fault(Reason::kInvalid,
                 "is not bound, and " + DescribeMissing("StorageClass", claim.terms.storage_class, KeysOf(classes_)));
  if (kind != classes_.end() && kind->second.waits && claim.volume.empty()) return std::nullopt;
  return fault(Reason::kHeld, "is not bound to a volume yet");
}

Storage::Candidates Storage::CandidatesFor(const std::string& id, const VolumeClaim& claim) const {
  Candidates candidates;
  if (!claim.selected_node.empty()) return candidates;
  for (const std::string& name : unbound_) {
    const auto& entry = *volumes_.find(name);
    const Volume& volume = entry.second;
    const VolumeTerms& has = volume.terms;
    if (has.deleting || has.bytes < claim.terms.bytes || has.mode != claim.terms.mode ||
        has.attributes_class != claim.terms.attributes_class)
      continue;
    if (volume.claim == id && (volume.claim_uid.empty() || volume.claim_uid == claim.uid)) return {&entry};
    const auto offers = [&](const std::string& access) { return Contains(has.access, access); };
    if (volume.claim.empty() && has.storage_class == claim.terms.storage_class &&
        Matches(claim.selector, volume.labels) && std::ranges::all_of(claim.terms.access, offers))
      candidates.push_back(&entry);
  }
  std::ranges::stable_sort(candidates, {}, [](const auto* entry) { return entry->second.terms.bytes; });
  return candidates;
}

std::vector<NodeTerm> Storage::WhereProvisioned(const VolumeClaim& claim) const {
  const Class& kind = classes_.at(claim.terms.storage_class);
  if (kind.provisioner.empty() || kind.provisioner == "kubernetes.io/no-provisioner") return {};
  std::vector<std::vector<NodeTerm>> places{{claim.selected_node.empty()
                                                 ? NodeNamed(Operator::kNotIn, claim.refused_on)
                                                 : NodeNamed(Operator::kIn, {claim.selected_node})}};
  if (!kind.topologies.empty()) places.push_back(kind.topologies);
  return Flatten(places);
}

std::vector<Attachment> Storage::AttachmentsOf(const std::string& ns, const Strings& claims) const {
  std::vector<Attachment> attachments;
  for (const std::string& name : claims) {
    const auto claim = claims_.find(fmt::format("{}/{}", ns, name));
    if (claim == claims_.end()) continue;
    Attachment attachment{claim->first, "", Contains(claim->second.terms.access, "ReadWriteOncePod")};
    if (const auto volume = volumes_.find(claim->second.volume); volume != volumes_.end()) {
      attachment.driver = volume->second.driver;
    } else if (const auto kind = classes_.find(claim->second.terms.storage_class); kind != classes_.end()) {
      if (!kind->second.provisioner.starts_with("kubernetes.io/")) attachment.driver = kind->second.provisioner;
    }
    if (attachment.exclusive || !attachment.driver.empty()) attachments.push_back(std::move(attachment));
  }
  return attachments;
}

VolumeNeeds Storage::Resolve(const std::string& ns, const Strings& claims, const Nodes& nodes) const {
  VolumeNeeds needs{.attachments = AttachmentsOf(ns, claims)};
  Strings rivals;  // The pod's claims that may compete for the same volume.
  for (const std::string& name : claims) {
    if (auto wait = WhyUnusable(ns, name)) {
      if (complete_) return {.blocked = std::move(wait)};
      continue;
    }
    const auto& [id, claim] = *claims_.find(fmt::format("{}/{}", ns, name));
    if (claim.bound) {
      for (const std::vector<NodeTerm>& terms : volumes_.at(claim.volume).places) needs.rules.push_back({name, terms});
      continue;
    }
    const Candidates candidates = CandidatesFor(id, claim);
    const bool is_kept = !candidates.empty() && !candidates.front()->second.claim.empty();
    std::vector<NodeTerm> terms = is_kept ? std::vector<NodeTerm>{} : WhereProvisioned(claim);
    for (const auto* volume : candidates) std::ranges::move(Flatten(volume->second.places), std::back_inserter(terms));
    needs.rules.push_back({name, std::move(terms)});
    if (!candidates.empty()) rivals.push_back(name);
  }
  if (rivals.size() < 2) return needs;
  Strings served;
  for (const Node* node : nodes()) {
    if (Choose(ns, rivals, *node)) served.push_back(node->name);
  }
  needs.rules.push_back({rivals.back(), {NodeNamed(Operator::kIn, std::move(served))}});
  return needs;
}

Result<std::vector<VolumeChoice>> Storage::Choose(const std::string& ns, const Strings& claims,
                                                  const Node& node) const {
  std::multimap<std::int64_t, std::string> unbound;  // The names of the unbound claims, smallest request first.
  for (const std::string& name : claims) {
    if (const auto wait = WhyUnusable(ns, name)) return Fail("{}", wait->message);
    const VolumeClaim& claim = claims_.at(fmt::format("{}/{}", ns, name));
    if (!claim.bound) unbound.emplace(claim.terms.bytes, name);
  }
  std::vector<VolumeChoice> choices;
  for (const auto& [bytes, name] : unbound) {
    const auto& [id, claim] = *claims_.find(fmt::format("{}/{}", ns, name));
    const Candidates candidates = CandidatesFor(id, claim);
    const bool is_kept = !candidates.empty() && !candidates.front()->second.claim.empty();
    const auto volume = std::ranges::find_if(candidates, [&](const auto* each) {
      return IsAt(each->second.places, node) && std::ranges::count(choices, each->first, &VolumeChoice::volume) == 0;
    });
    if (volume != candidates.end()) {
      if (!is_kept) choices.push_back({name, claim.uid, (*volume)->first, (*volume)->second.terms.version});
    } else if (is_kept || !MatchesAny(WhereProvisioned(claim), node)) {
      return Fail("{} has no volume for its claim {}", node.name, Quoted(name));
    } else if (claim.selected_node.empty()) {
      choices.push_back({name, claim.uid, "", claim.terms.version});
    }
  }
  return choices;
}

void Storage::Assume(const std::string& ns, const VolumeChoice& choice, const std::string& node) {
  const std::string id = ns + "/" + choice.claim;
  if (const auto volume = volumes_.find(choice.volume); volume != volumes_.end()) {
    if (volume->second.terms.version == choice.version) volume->second.claim = node.empty() ? "" : id;
  } else if (const auto claim = claims_.find(id); claim != claims_.end()) {
    if (claim->second.terms.version != choice.version) return;
    claim->second.selected_node = node;
    claim->second.assumed = true;
  }
}

bool Storage::ForgetRefusals() {
  bool any = false;
  for (auto& [id, claim] : claims_) any |= !std::exchange(claim.refused_on, {}).empty();
  return any;
}

Result<bool> Storage::AreBound(const std::string& ns, const Strings& claims, const Node& node) const {
  bool all = true;
  for (const std::string& name : claims) {
    const auto claim = claims_.find(fmt::format("{}/{}", ns, name));
    if (claim == claims_.end()) return Fail("its claim {} is gone", Quoted(name));
    const auto volume = volumes_.find(claim->second.volume);
    if (claim->second.bound && volume != volumes_.end()) {
      if (!IsAt(volume->second.places, node))
        return Fail("the volume of its claim {} is not on {}", Quoted(name), node.name);
      continue;
    }
    all = false;
    if (claim->second.volume.empty() && !BERTH_TRY(Choose(ns, {name}, node)).empty())
      return Fail("its claim {} was refused a volume on {}", Quoted(name), node.name);
  }
  return all;
}

}  // namespace berth::manifest
