// What the form for a new notebook offers, from Kubeflow's spawner_ui_config.yaml.
#pragma once

#include <array>

#include "api/field.h"
#include "document/source.h"

namespace berth::notebooks {

// On Kubernetes: the ConfigMap in berth's namespace, and its key.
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
  std::array<FormChoice, 2> images;  // By NotebookType.
  bool allows_other_images = true;
  std::string pull_policy;
  FormChoice cpu{"1"};
  FormChoice memory{"4Gi"};
  std::int64_t cpu_limit_milli = 0;  // A limit is this many thousandths of its request; 0 for none.
  std::int64_t memory_limit_milli = 0;
  FormChoice gpus{"0"};
  FormChoice vendor{kGpu, false, {{kGpu, "NVIDIA"}}};
  FormChoice affinity;
  FormChoice tolerations;
  FormChoice workspace_size{"30Gi"};
  // Volumes are as in the file: `mount`, and `newPvc` or `existingSource`. The workspace is null if there is none.
  Value workspace;
  Value data_volumes;
  bool data_volumes_fixed = false;
  bool shared_memory = true;
  Strings pod_defaults;  // Labels, for Kubeflow's PodDefaults.
  StringMap environment;
};

// Takes the document that has `spawnerFormDefaults`. What it leaves out is as berth has it, with no images.
NotebookForm ReadNotebookForm(const Field& document);
// Takes that file, or a ConfigMap that holds it.
Result<NotebookForm> LoadNotebookForm(const Source& source);

// As the REST API gives it.
Value DescribeForm(const NotebookForm& form);

}  // namespace berth::notebooks
