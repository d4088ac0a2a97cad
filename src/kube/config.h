// Where a cluster is and who we are to it, from a kubeconfig or from inside a pod.
#pragma once

#include <optional>
#include <string>

#include "document/value.h"
#include "net/http_client.h"

namespace berth::kube {

// A program that prints credentials, as the clouds' command lines do.
struct ExecPlugin {
  Strings command;
  Strings environment;
  std::string api_version;
  std::string install_hint;
  bool may_ask = true;  // Whether it may have the terminal.
  Value cluster;        // For provideClusterInfo.
};

struct KubeConfig {
  std::string server;  // Without a final slash.
  std::string ns = "default";
  net::Transport transport;
  std::string certificate_file;  // These three are read again and again, since they may be replaced.
  std::string key_file;
  std::string token_file;
  std::string token;
  std::optional<ExecPlugin> plugin;
  Strings headers;
};

// From `file`; or else from the files of KUBECONFIG, merged as kubectl does; or else from ~/.kube/config; or else
// from the pod's service account. An empty `context` means the current one.
Result<KubeConfig> LoadKubeConfig(const std::string& file, const std::string& context);

// Whether there is any of the last three.
bool HasKubeConfig();

}  // namespace berth::kube
