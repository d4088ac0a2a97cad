// A TestServer whose monitor keeps its books in a folder, with the words for use, alarms and idle cards.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "document/figures.h"
#include "document/json.h"
#include "manifest/core/usage_annotations.h"
#include "monitoring/use_views.h"
#include "scheme/kinds.h"
#include "unit/test_server.h"

namespace berth::testing {

class WatchedServer : public TestServer {
 protected:
  WatchedServer() {
    std::string pattern = std::filesystem::temp_directory_path() / "berth-XXXXXX";
    host.state_folder = monitor.folder = mkdtemp(pattern.data());
    Restart();
  }
  ~WatchedServer() override {
    cluster.reset();
    std::filesystem::remove_all(monitor.folder);
  }

  // `part` is "labels" or "annotations".
  void Mark(const std::string& kind, const std::string& name, const char* part, const char* key,
            const std::string& text) {
    Value object = store.Get({kind, scheme::FindKind(kind)->namespaced ? "default" : "", name}).value();
    object.At("metadata").At(part).At(key) = text;
    store.Put(std::move(object));
    Reconcile();
  }

  // Percents, or "none".
  void Use(const std::string& name, const char* compute, const char* memory, const char* kind = "Job") {
    Mark(kind, name, "labels", manifest::kSimulatedComputeLabel, compute);
    Mark(kind, name, "labels", manifest::kSimulatedMemoryLabel, memory);
  }

  // Its one pod is NAME-0.
  void Start(const std::string& name, int gpus = 1) {
    Apply("Job", name,
          fmt::format("{{template: {{spec: {{containers: [{{name: c, command: [x], resources: {{limits: "
                      "{{nvidia.com/gpu: {}}}}}}}]}}}}}}",
                      gpus));
  }

  void AddDefaultQueue(int gpus) {
    Apply("ResourceFlavor", "any", "{}");
    Apply("ClusterQueue", "team",
          fmt::format("{{namespaceSelector: {{}}, resourceGroups: [{{coveredResources: [nvidia.com/gpu], "
                      "flavors: [{{name: any, resources: [{{name: nvidia.com/gpu, nominalQuota: {}}}]}}]}}]}}",
                      gpus));
    Apply("LocalQueue", "default", "{clusterQueue: team}");
  }

  Value Usage(const char* by, Duration since = std::chrono::days(30)) {
    return monitoring::ViewUsage(cluster->monitor(), {.by = by, .since = since}, "", clock.now).value();
  }
};

}  // namespace berth::testing
