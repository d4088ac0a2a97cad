// A cluster's address and the credentials for it, from a kubeconfig or from a pod's service account.
#pragma once

#include <optional>
#include <string>

#include "document/value.h"
#include "net/http_client.h"

namespace berth::kube {

// A kubeconfig exec plugin: a program that prints credentials, such as a cloud's CLI.
struct ExecPlugin {
  Strings command;
  Strings environment;
  std::string api_version;
  std::string install_hint;
  bool may_ask = true;  // Whether the plugin may prompt on the terminal.
  Value cluster;        // Passed to the plugin if provideClusterInfo is set.
};

struct KubeConfig {
  std::string server;  // Without a final slash.
  std::string ns = "default";
  net::Transport transport;
  std::string certificate_file;  // These three files are reread periodically, since they may be rotated.
  std::string key_file;
  std::string token_file;
  std::string token;
  std::optional<ExecPlugin> plugin;
  Strings headers;
};

// From `file`; or else from the files of KUBECONFIG, merged as kubectl does; or else from ~/.kube/config; or else
// from the pod's service account. An empty `context` means the current one.
Result<KubeConfig> LoadKubeConfig(const std::string& file, const std::string& context);

// Whether KUBECONFIG is set, ~/.kube/config exists, or the process runs in a pod.
bool HasKubeConfig();

}  // namespace berth::kube
