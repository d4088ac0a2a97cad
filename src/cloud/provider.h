// What berth asks of a cloud. Calls block, and come one at a time. Each looks at what exists and takes the next step,
// so it can be repeated, and berth can be killed, at any point. A provider touches only what has its owner's tag.
#pragma once

#include "kube/api.h"
#include "manifest/node_groups/gpu_machine.h"

namespace berth::cloud {

struct CloudFault {
  enum class Kind : std::uint8_t { kTransient, kOutOfStock, kDenied };

  CloudFault(Kind of, std::string text, int status = 0) : kind(of), message(std::move(text)), code(status) {}
  // NOLINTNEXTLINE(google-explicit-constructor): so that BERTH_TRY passes on a bad setting.
  CloudFault(Error error) : CloudFault(Kind::kDenied, std::move(error.message)) {}

  Kind kind;
  std::string message;
  int code;                    // The protocol's own.
  bool follows_order = false;  // It is the answer to the call that orders a machine.
  bool made_nothing = false;   // It is certain that no machine has come of this call, nor of an earlier try of it.
};

template <class T>
using CloudResult = tl::expected<T, CloudFault>;

inline tl::unexpected<CloudFault> Transient(std::string message) {
  return tl::unexpected(CloudFault(CloudFault::Kind::kTransient, std::move(message)));
}

inline CloudFault AfterOrdering(CloudFault fault) {
  fault.follows_order = true;
  return fault;
}

struct CloudInstance {
  // It is unseen if the cloud shows no such machine, without saying that it is gone.
  enum class State : std::uint8_t { kChanging, kRunning, kGone, kUnseen };

  State state = State::kChanging;
  std::string id;
  std::string machine;  // These three are from its tags.
  std::string group;
  std::string domain;
  std::string node;  // Where the cloud knows.
  std::string operation;
  std::optional<Time> due;  // Only a simulation knows when it will run, and when it will get notice.
  std::optional<Time> notice;
};

struct Removal {
  // NOLINTNEXTLINE(google-explicit-constructor): most steps have only a state to tell.
  Removal(CloudInstance::State reached = {}, std::optional<std::string> new_id = {})
      : state(reached), id(std::move(new_id)) {}

  CloudInstance::State state;
  std::optional<std::string> id;  // What the record must have before the next step.
};

class Provider {
 public:
  virtual ~Provider() = default;

  // Never orders a machine that has an id. It is running once all that belongs to it is there.
  virtual CloudResult<CloudInstance> Bring(const manifest::GpuMachine& machine) = 0;
  // It is gone once all that belongs to it is.
  virtual CloudResult<Removal> Remove(const manifest::GpuMachine& machine) = 0;
  // The owner's machines that these settings can see.
  virtual CloudResult<std::vector<CloudInstance>> Survey() = 0;
};

// A provider's only way out.
class Outside {
 public:
  virtual ~Outside() = default;

  virtual net::HttpResponse Exchange(net::HttpRequest request) = 0;
  // To berth's own cluster, or to that of the kubeconfig's text.
  virtual kube::ApiReply Kube(kube::ApiCall call, const std::string& kubeconfig) = 0;
  // Of berth's namespace.
  virtual CloudResult<StringMap> ReadSecret(const std::string& name) = 0;
  virtual Time Now() = 0;
};

struct CloudAccount {
  std::shared_ptr<const manifest::NodeGroup> group;
  std::string owner;  // The same for all of one cluster's machines, and for no other's.
};

std::string MakeMachineName(const std::string& group, const std::string& seed);
// Requires a group of a real cloud. `outside` must outlive the provider.
std::unique_ptr<Provider> MakeProvider(const CloudAccount& account, Outside& outside);

// For the providers.
inline constexpr const char* kOwnerTag = "berth-cluster";
inline constexpr const char* kMachineTag = "berth-machine";
inline constexpr Seconds kCloudTimeout(60);
StringMap TagsOf(const CloudAccount& account, const manifest::GpuMachine& machine);
// With what its tags say.
CloudInstance TaggedInstance(std::string id, const StringMap& tags);
// The same for every try of one step, and shaped as a UUID.
std::string TokenOf(const CloudAccount& account, std::string_view subject, std::string_view step);
// The operator's, with @NODE_NAME@, @NODE_LABELS@ and @NODE_TAINTS@ filled in. Empty if there is none.
CloudResult<std::string> CloudInitOf(const manifest::GpuMachine& machine, Outside& outside);
// That of the key, or else the only one.
CloudResult<std::string> ReadSecretEntry(Outside& outside, const std::string& secret, const std::string& key);
// From `endpoints.caFile`.
Result<std::shared_ptr<const net::Transport>> TransportOf(const Value& settings);
CloudFault FaultOfKube(const kube::ApiReply& reply);

}  // namespace berth::cloud
