// How this server runs pods.
#pragma once

#include <string>

#include "api/field.h"
#include "manifest/core/pod.h"
#include "notebooks/lifecycle.h"

namespace berth::standalone {

struct Host {
  Strings podman;               // The command that runs images. Without one, commands run on the host.
  bool hides_cards = false;     // Whether a device cgroup can hide other jobs' cards here.
  std::string simulated_tools;  // The folder of the simulated nvidia-smi; empty on real cards.
  std::string checkpoints;      // The root of CheckpointFolders.
  std::string state_folder;     // The root of NotebookFolders.
  std::string notebook_form;    // The path of a spawner_ui_config.yaml, or "".
  Duration notebook_deadline = notebooks::kUsualNotebookDeadline;
  std::int64_t max_processes = 0;  // The most processes per pod; zero for no limit.
  int cgroup_version = 0;          // Of the cgroups that enforce memory and CPU; 0 if there are none.
  Strings bill_readers;            // As manifest::Owners.
  bool lingers = false;            // Whether to enable systemd lingering for the users of jobs.
};

inline bool RunsInImage(const Host& host, const manifest::Container& container) {
  return !host.podman.empty() && !container.image.empty();
}

// Whether any container of the pod runs in an image.
bool UsesImage(const Host& host, const Value& pod);

// Why the pod cannot run on this server, or "" if it can.
std::string WhyNotRunnable(const Host& host, const manifest::PodSpec& pod);

// Warns about each field of a workload that Kubernetes would honor but a standalone server does not.
void CheckForHost(const Host& host, const Field& workload);

}  // namespace berth::standalone
