#include "client/client.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "api/socket.h"
#include "client/cluster/kube_backend.h"
#include "document/json.h"

namespace berth::client {

Result<Value> Reply::Accepted() && {
  if (auto error = ReadError(body)) return tl::unexpected(std::move(*error));
  return std::move(body);
}

Result<Client> Client::Connect(const Address& address) {
  if (address.cluster) return Client(address, std::nullopt);
  const std::string& state_folder = address.state_folder;
  auto socket = ConnectTo(state_folder, kSocketName);
  if (!socket && errno == EACCES)
    return Fail("{}; a server that is not root serves only its own user", socket.error().message);
  if (!socket) {
    return Fail(ErrorCode::kUnavailable, "no server is running in {0}; start one with `berth serve{1} --state {0}`",
                state_folder, IsFolder(state_folder + kSimulatedToolsFolder) ? " --simulate" : "");
  }
  Channel channel(std::move(*socket), SIZE_MAX);
  // A request can contain the caller's environment, so the server must belong to root or to the caller.
  const User server = BERTH_TRY(channel.Peer());
  if (server.uid != 0 && server.uid != geteuid()) {
    return Fail("the server in {} serves only {}; one that root starts serves every user", state_folder,
                AccountOf(server.uid).name);
  }
  return Client(address, std::move(channel));
}

Result<Address> AddressOfCluster(const std::string& kubeconfig, const std::string& context) {
  return Address{.cluster = std::make_shared<KubeBackend>(
                     BERTH_TRY(kube::Session::Open(BERTH_TRY(kube::LoadKubeConfig(kubeconfig, context)))))};
}

Result<Address> FindAddress(const std::string& state_folder) {
  const std::string named = state_folder.empty() ? EnvironmentOr("BERTH_STATE", "") : state_folder;
  if (!named.empty()) return Address{named};
  const std::string root = kRootStateFolder;
  for (const std::string& folder : {DefaultStateFolder(false), DefaultStateFolder(true), root, root + "-simulated"}) {
    if (Client::Connect({folder})) return Address{folder};
  }
  if (kube::HasKubeConfig()) return AddressOfCluster("", "");
  return Fail(
      ErrorCode::kUnavailable,
      "no server is running; start one with `berth serve`, name its folder with --state or BERTH_STATE, or name a "
      "cluster with --kubeconfig");
}

Status Client::Send(const SocketRequest& request, std::vector<Fd> files) {
  Value json = WriteRequest(request);
  if (!address_.visitor.empty()) json.At("as") = address_.visitor;
  Message message{ToJson(json), std::move(files)};
  if (message.payload.size() > kMaxRequestBytes) {
    return Fail("the request is over the limit of {} MiB; send it in parts", kMaxRequestBytes / kMebibyte);
  }
  Status sent = channel_->SendAll(std::move(message));
  if (sent) return sent;
  // A server that closed the connection may have sent an error first.
  auto received = Receive(0);
  if (!received) return sent;
  if (std::optional<Reply>& parting = *received) BERTH_TRY(std::move(*parting).Accepted());
  return sent;
}

Result<std::optional<Reply>> Client::Receive(int timeout_ms, int other_fd) {
  while (true) {
    std::array<pollfd, 2> watched{{{fd(), POLLIN}, {other_fd, POLLIN}}};
    poll(watched.data(), watched.size(), timeout_ms);
    if (watched[0].revents == 0) return std::nullopt;
    auto received = channel_->Receive();
    is_disconnected_ = !received;
    if (!received)
      return Fail(ErrorCode::kUnavailable, "the server went away before it answered, and may have done what was asked");
    std::optional<Message>& message = *received;
    if (!message) continue;
    Reply reply{BERTH_TRY(ParseJson(message->payload)), std::move(message->fds)};
    if (const Value& fault = reply.body[kServerFault]; !fault.is_null()) {
      if (address_.on_fault) address_.on_fault(fault.text());
      reply.body.Erase(kServerFault);
    }
    return reply;
  }
}

Result<Reply> Client::Exchange(const SocketRequest& request, std::vector<Fd> files) {
  BERTH_TRY(Send(request, std::move(files)));
  while (true) {
    if (auto reply = BERTH_TRY(Receive(-1))) return std::move(*reply);
  }
}

Result<Value> Client::CallServer(const SocketRequest& request) { return BERTH_TRY(Exchange(request)).Accepted(); }

Result<Value> Client::Call(const Request& request) {
  return address_.cluster ? address_.cluster->Call(request) : CallServer(request);
}

Result<std::vector<Value>> Client::Get(Selection selection) {
  Value reply = BERTH_TRY(Call(GetRequest{std::move(selection)}));
  return std::move(reply.At("items").items());
}

Result<Value> Client::GetOne(const ObjectKey& key) { return BERTH_TRY(Get(Selection::Of(key))).front(); }

Result<Fd> Client::CallForFile(const SocketRequest& request) {
  Reply reply = BERTH_TRY(Exchange(request));
  std::vector<Fd> files = std::move(reply.files);
  BERTH_TRY(std::move(reply).Accepted());
  if (files.empty()) return Fail("the server sent no file");
  return std::move(files.front());
}

}  // namespace berth::client
