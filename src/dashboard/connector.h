// Connects the dashboard to `berth serve` or to a cluster. Requests are made as the signed-in user, so the dashboard
// has no access rules of its own. Thread-safe.
#pragma once

#include <memory>

#include "client/client.h"
#include "dashboard/sessions.h"
#include "kube/config.h"
#include "net/byte_stream.h"

namespace berth::dashboard {

struct Upstream {
  std::unique_ptr<net::ByteStream> stream;
  std::string secret;  // The secret that the notebook's server requires, or "".
};

class Connector {
 public:
  virtual ~Connector() = default;

  virtual Result<client::Client> Connect(const Visitor& visitor) = 0;
  // The user whom this cluster token authenticates; nothing if the token is invalid.
  virtual Result<std::optional<Visitor>> Identify(const std::string& token) = 0;
  // Connects to a notebook. Fails unless the notebook with this key and uid is running, and belongs to the visitor.
  virtual Result<Upstream> Reach(const Visitor& visitor, const ObjectKey& notebook, const std::string& uid) = 0;
  [[nodiscard]] virtual bool is_cluster() const = 0;
};

// Connects to `berth serve`. Only the user who runs the server may impersonate other users.
std::unique_ptr<Connector> ServerConnector(std::string state_folder);
// A `shared` connector runs in the cluster and serves all users. Otherwise every visitor acts as the user of `config`.
std::unique_ptr<Connector> ClusterConnector(kube::KubeConfig config, bool shared);

// Fails, with the reason, if the visitor cannot open the notebook now. `notebook` is as a Client returns it.
Status CheckOpens(Connector& connector, const Visitor& visitor, const Value& notebook);

}  // namespace berth::dashboard
