// Delivers the stored notices, one at a time for each user, in their order. Each runs like a job without GPUs: as its
// user, and with the cards hidden. One that the server's end interrupts is delivered again.
#pragma once

#include <deque>

#include "runtime/process_runner.h"
#include "standalone/local_cluster.h"

namespace berth::standalone {

class NoticeSender {
 public:
  // All must outlive it.
  NoticeSender(store::Store& store, const LocalCluster& cluster, runtime::ProcessRunner& runner);

  // Takes the objects that have changed, and the exit codes of ended commands by their ids. Requires that all is
  // committed. Returns whether it has written to the store.
  bool Step(const std::set<ObjectKey>& touched, const std::map<std::string, int>& ended);

 private:
  struct Backlog {
    std::deque<ObjectKey> notices;
    bool is_sending = false;  // The first notice is being delivered.
  };

  Status Send(const ObjectKey& key);
  void Conclude(Backlog& backlog, const std::string& failure);

  store::Store& store_;
  const LocalCluster& cluster_;
  runtime::ProcessRunner& runner_;
  std::map<std::string, Backlog> by_user_;
};

}  // namespace berth::standalone
