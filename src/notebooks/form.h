// What the form for a new notebook offers, from Kubeflow's spawner_ui_config.yaml.
#pragma once

#include <array>

#include "api/field.h"
#include "document/source.h"

namespace berth::notebooks {

// On Kubernetes, the form is stored in this ConfigMap in berth's namespace, under this key.
inline constexpr const char* kFormConfigMap = "berth-notebook-form";
inline constexpr const char* kFormFile = "spawner_ui_config.yaml";

struct FormChoice {
  struct Option {
    std::string key;
    std::string title;
    Value effect;  // An affinity, or a list of tolerations.
  };

  std::string value;
  bool fixed = false;
  std::vector<Option> options;
};

struct NotebookForm {
  std::array<FormChoice, 2> images;  // The image choices, indexed by NotebookType.
  bool allows_other_images = true;
  std::string pull_policy;
  FormChoice cpu{"1"};
  FormChoice memory{"4Gi"};
  std::int64_t cpu_limit_milli = 0;  // The CPU limit in thousandths of the request; 0 for no limit.
  std::int64_t memory_limit_milli = 0;
  FormChoice gpus{"0"};
  FormChoice vendor{kGpu, false, {{kGpu, "NVIDIA"}}};
  FormChoice affinity;
  FormChoice tolerations;
  FormChoice workspace_size{"30Gi"};
  // Volumes are in Kubeflow's format: `mount`, and `newPvc` or `existingSource`. `workspace` is null if there is none.
  Value workspace;
  Value data_volumes;
  bool data_volumes_fixed = false;
  bool shared_memory = true;
  Strings pod_defaults;  // Labels that select Kubeflow's PodDefaults.
  StringMap environment;
};

// Reads the document that has `spawnerFormDefaults`. Omitted fields get berth's defaults, which include no images.
NotebookForm ReadNotebookForm(const Field& document);
// Loads spawner_ui_config.yaml, or a ConfigMap that contains it.
Result<NotebookForm> LoadNotebookForm(const Source& source);

// The form as the REST API returns it.
Value DescribeForm(const NotebookForm& form);

}  // namespace berth::notebooks
