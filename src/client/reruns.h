// Runs ended Jobs again, in the order that they had among each other.
//
// A Job and its reruns are runs of one thing. A copy waits for the latest run of whatever the first one waited for.
#pragma once

#include <map>
#include <set>

#include "client/client.h"

namespace berth::client {

class Reruns {
 public:
  // The client must outlive it.
  explicit Reruns(Client& client) : client_(client) {}

  // Whether the Job has not been run again since.
  Result<bool> IsLatest(const Value& job);
  // Returns the entry of the copy. Fails if the copy could never start, since what it would wait for has failed.
  Result<Value> Submit(const Value& job, bool only_failed);

 private:
  // Lists the Jobs of a namespace, once.
  Status Load(const std::string& ns);
  void Note(const Value& job);
  // The latest run, or null if none is left.
  [[nodiscard]] const Value* FindLatest(const ObjectKey& job, const std::string& uid) const;

  Client& client_;
  std::set<std::string> loaded_;
  std::map<ObjectKey, std::pair<std::string, std::string>> runs_;  // The uids of each Job and of its first run.
  std::map<std::string, Value> latest_;                            // By the uid of the first run.
};

// The same Jobs, each after those of them that it waited for.
std::vector<Value> InOrderOfDependencies(std::vector<Value> jobs);

}  // namespace berth::client
