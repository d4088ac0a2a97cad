// Builds a Notebook and its PersistentVolumeClaims from what a user chose in the form or with flags.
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

// The name of the workspace PVC that the form would create for a notebook of this name.
std::string WorkspaceNameIn(const NotebookForm& form, const std::string& name);

// A pod that requests only the HardwareProfile's default resources.
Value PodOfProfile(const ObjectKey& profile, const std::string& ns);

}  // namespace berth::notebooks
