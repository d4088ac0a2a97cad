// The parts of Kueue's installation that a move changes, and the record from which they are put back.
#pragma once

#include "kube/resources.h"

namespace berth::client {

class KueueInstallation {
 public:
  static Result<KueueInstallation> Read(kube::Api& api, const std::string& ns);

  // The record is a ConfigMap in Kueue's namespace. Recall() gives null for a key that was never kept.
  [[nodiscard]] Value Recall(const char* key) const;
  Status Keep(const char* key, const Value& value);
  // "moving", "moved", "returning", or "" if no move has begun.
  [[nodiscard]] std::string state() const { return Recall("state").text(); }
  Status DropRecord();

  [[nodiscard]] bool is_running() const;
  Status Scale(std::int64_t replicas);
  // Waits until no replica is left, and none renews the Lease.
  Status AwaitStop();
  [[nodiscard]] ObjectKey lease_key() const;

  Value deployment;                // Null if there is none.
  std::vector<Value> hooks;        // Webhook configurations and APIServices.
  std::vector<Value> definitions;  // All of Kueue's CRDs.

 private:
  KueueInstallation(kube::Api& api, std::string ns) : api_(&api), ns_(std::move(ns)) {}

  kube::Api* api_;
  std::string ns_;
  Value lease_;
  Value record_;
};

// The resource that a CRD defines, in its storage version.
kube::ApiResource StoredResourceOf(const Value& definition);

// Who keeps the quota, as berth's leader says; see kQuotaKeeperAnnotation. Empty if there is no leader.
std::string FetchQuotaKeeper(kube::Api& api, const std::string& berths_namespace);

// These take a missing object, or one that exists already, for success.
Status PatchIfThere(kube::Api& api, const std::string& path, const Value& patch);
Status DeleteIfThere(kube::Api& api, const Value& object);
Status CreateIfAbsent(kube::Api& api, Value object);

// Asks twice a second until `is_done` says yes, and fails after two minutes. `what` completes "gave up waiting for".
Status AwaitCluster(kube::Api& api, std::string_view what, const std::function<bool()>& is_done);

// Up to five names, and how many more there are.
std::string NameSome(const std::vector<Value>& objects);

}  // namespace berth::client
