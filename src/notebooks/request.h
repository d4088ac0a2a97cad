// From what a person has chosen, in the form or by flags, to a Notebook and its claims.
#pragma once

#include "manifest/core/hardware_profile.h"
#include "notebooks/form.h"

namespace berth::notebooks {

struct NotebookSetting {
  std::string ns;
  NotebookForm form;
  bool on_cluster = false;
  bool runs_images = false;
};

struct NotebookDraft {
  Value notebook;
  std::vector<Value> claims;
  Strings warnings;
};

// `order` is the NotebookOrder of docs/openapi.yaml. `profile` is the HardwareProfile that it names, or null.
Result<NotebookDraft> DraftNotebook(const Value& order, const Value& profile, const NotebookSetting& setting);

// The claim that the form would make for a notebook of this name.
std::string WorkspaceNameIn(const NotebookForm& form, const std::string& name);

// A pod that asks for just what the profile gives.
Value PodOfProfile(const ObjectKey& profile, const std::string& ns);

}  // namespace berth::notebooks
