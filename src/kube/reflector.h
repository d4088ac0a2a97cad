// Tells of every change to the objects of one resource: lists them page by page, watches from there, resumes a watch
// that ends, and lists again when the server no longer has what was missed. It keeps only their versions.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "kube/resources.h"

namespace berth::kube {

class Reflector {
 public:
  // The object is null once it is gone, and may be moved from.
  using Listener = std::function<void(const ObjectKey&, Value*)>;

  // The session and the resource must outlive it.
  Reflector(Session& session, const ApiResource& resource, ListScope scope, Listener listener);

  // Whether all that exists has been told of, and changes are being followed. A kind without a CRD has no objects.
  [[nodiscard]] bool current() const { return current_; }
  [[nodiscard]] bool ever_current() const { return ever_current_; }
  [[nodiscard]] const ApiResource& resource() const { return resource_; }

  // For when its CRD may have come.
  void LookAgain();

 private:
  struct Known {
    std::uint64_t version = 0;  // A hash.
    int listing = 0;            // The last in which it was seen.
  };

  [[nodiscard]] const std::string& version() const { return resource_.versions[version_]; }
  void List(const std::string& token);
  void TakePage(const ApiReply& reply);
  void FinishList();
  void Watch();
  bool TakeEvents(std::string_view data);
  void Tell(Value& object, bool gone);
  void Complain(const std::string& error);
  void ListAfter(Duration pause);

  Api api_;
  const ApiResource& resource_;
  ListScope scope_;
  Listener listener_;
  std::unordered_map<std::string, Known> known_;  // By "namespace/name".
  size_t version_ = 0;
  std::string revision_;
  std::string partial_line_;
  std::string last_complaint_;
  std::string refusal_;  // Of a version that was tried in this round, for another cause than its absence.
  int listing_ = 0;
  int failures_ = 0;
  int pauses_ = 0;  // Only the latest ends in a list.
  bool absent_ = false;
  bool expired_ = false;
  bool current_ = false;
  bool ever_current_ = false;
};

}  // namespace berth::kube
