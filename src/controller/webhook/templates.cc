#include "controller/webhook/templates.h"

#include "manifest/core/usage_annotations.h"
#include "workloads/owner.h"

namespace berth::controller {

void PassOn(const Value& owner, const Value& old_owner, Value& into) {
  const auto pass = [&](const char* part, const char* key, bool overrides) {
    const Value now = owner["metadata"][part][key];
    const Value& before = old_owner["metadata"][part][key];
    const Value& own = into["metadata"][part][key];
    if (own == now || (!own.is_null() && own != before && (now.is_null() || !overrides))) return;
    Value& map = into.At("metadata").At(part);
    if (now.is_null()) {
      map.Erase(key);
    } else {
      map.At(key) = now;
    }
  };
  for (const char* key : workloads::kInheritedLabels) pass("labels", key, true);
  for (const char* key : workloads::kInheritedAnnotations) pass("annotations", key, false);
}

void KeepPassedOn(const Value& old_owner, const Value& old_template, Value& into) {
  const auto keep = [&](const char* part, const char* key) {
    const Value& old = old_template["metadata"][part][key];
    if (!old.is_null() && into["metadata"][part][key].is_null()) into.At("metadata").At(part).At(key) = old;
  };
  for (const char* key : workloads::kInheritedLabels) {
    if (!LabelOf(old_owner, key).empty()) keep("labels", key);
  }
  for (const char* key : workloads::kInheritedAnnotations) {
    if (AnnotationOf(old_owner, key) == AnnotationOf(old_template, key)) keep("annotations", key);
  }
  keep("annotations", manifest::kOwnerAnnotation);
}

std::string FindChangedAnnotation(const Value& owner, const Value& old_owner) {
  for (const char* key : workloads::kInheritedAnnotations) {
    if (AnnotationOf(owner, key) != AnnotationOf(old_owner, key)) return key;
  }
  return "";
}

}  // namespace berth::controller
