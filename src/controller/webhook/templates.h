// What the webhook writes into an owner's pod templates, so that its pods reach the webhook too.
//
// A change to a template restarts the pods, or is refused by the owner's own webhook. So an update keeps what was
// written before, unless the pods are made anew in any case. The controller reads an owner's labels from the owner.
#pragma once

#include "api/object.h"

namespace berth::controller {

// Copies the queue, priority, profile and GPU annotations of `owner` to `into`, which is a template. `old_owner` is
// null for a new owner. The template's own annotations stay.
void PassOn(const Value& owner, const Value& old_owner, Value& into);

// Puts back what the webhook had written into `old_template`, if a manifest that was applied again lacks it.
void KeepPassedOn(const Value& old_owner, const Value& old_template, Value& into);

// The first annotation that changes what a pod is given, and differs between the two; or "".
std::string FindChangedAnnotation(const Value& owner, const Value& old_owner);

}  // namespace berth::controller
