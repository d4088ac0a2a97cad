// Connects the dashboard to one server or to a cluster. It asks in each visitor's own name, so it has no
// rules of its own on who may see or change what. Any thread may call.
#pragma once

#include <memory>

#include "client/client.h"
#include "dashboard/sessions.h"
#include "kube/config.h"
#include "net/byte_stream.h"

namespace berth::dashboard {

struct Upstream {
  std::unique_ptr<net::ByteStream> stream;
  std::string secret;  // That the notebook's server demands, or "".
};

class Connector {
 public:
  virtual ~Connector() = default;

  virtual Result<client::Client> Connect(const Visitor& visitor) = 0;
  // Whose token of the cluster's this is; nothing if it is nobody's.
  virtual Result<std::optional<Visitor>> Identify(const std::string& token) = 0;
  // Fails unless the notebook with this key and uid runs, and is the visitor's own.
  virtual Result<Upstream> Reach(const Visitor& visitor, const ObjectKey& notebook, const std::string& uid) = 0;
  [[nodiscard]] virtual bool is_cluster() const = 0;
};

// Only the server's own user can ask in another's name.
std::unique_ptr<Connector> ServerConnector(std::string state_folder);
// A shared one runs in the cluster, and serves everyone. Otherwise every visitor is the user of `config`.
std::unique_ptr<Connector> ClusterConnector(kube::KubeConfig config, bool shared);

// Says why the visitor cannot open the notebook now, which is as a client gets it.
Status CheckOpens(Connector& connector, const Visitor& visitor, const Value& notebook);

}  // namespace berth::dashboard
