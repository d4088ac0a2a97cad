// A connection to a pod's port through the API server, as `kubectl port-forward` makes, for a caller outside the
// cluster.
#pragma once

#include "api/object.h"
#include "kube/session.h"
#include "net/byte_stream.h"

namespace berth::dashboard {

Result<std::unique_ptr<net::ByteStream>> ForwardToPod(kube::Session& session, const ObjectKey& pod, int port);

}  // namespace berth::dashboard
