// The Notebook controller of a standalone server.
#pragma once

#include <map>
#include <set>

#include "standalone/host.h"
#include "standalone/notebook_folders.h"
#include "store/store.h"

namespace berth::standalone {

class NotebookLoop {
 public:
  // The store and the host must outlive the loop.
  NotebookLoop(store::Store& store, const Host& host) : store_(store), host_(host), folders_(host.state_folder) {}

  void Observe(const store::Change& change);
  // Requires that every change so far was observed.
  void Reconcile(Time now);
  [[nodiscard]] Time next_wake() const;

  // Creates the folders that a pod needs, if it belongs to a notebook.
  Status Prepare(const Value& pod);
  // Removes the socket folders of deleted notebooks, so call it only when all writes are committed.
  void Sweep();
  [[nodiscard]] const NotebookFolders& folders() const { return folders_; }

 private:
  Time Step(Value notebook, Time now);
  [[nodiscard]] Value MakePod(const Value& notebook) const;

  store::Store& store_;
  const Host& host_;
  NotebookFolders folders_;
  std::map<ObjectKey, std::pair<std::string, Time>> notebooks_;  // Each notebook's uid and next reconcile time.
  std::map<ObjectKey, ObjectKey> notebook_of_pod_;
  Strings deleted_;
  bool has_strays_ = true;
};

}  // namespace berth::standalone
