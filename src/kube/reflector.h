// Reports every change to the objects of one resource: lists them page by page, watches from there, resumes a watch
// that ends, and lists again when its resourceVersion has expired. It keeps only the objects' versions.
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

  // Whether every existing object has been reported, and changes are watched. A kind without a CRD has no objects.
  [[nodiscard]] bool current() const { return current_; }
  [[nodiscard]] bool ever_current() const { return ever_current_; }
  // Why a custom resource cannot be listed, after several tries; or "". Nothing should then wait for it to be current.
  [[nodiscard]] std::string_view fault() const {
    return resource_.custom && failed_lists_ >= 3 ? std::string_view(last_complaint_) : "";
  }
  [[nodiscard]] bool settled() const { return current_ || !fault().empty(); }
  [[nodiscard]] const ApiResource& resource() const { return resource_; }

  // Call when the resource's CRD may have been installed.
  void LookAgain();

 private:
  struct Known {
    std::uint64_t version = 0;  // Hash of the resourceVersion.
    int listing = 0;            // Number of the last listing that had the object.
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
  std::string refusal_;  // The last error other than 404 from an API version tried in this round.
  int listing_ = 0;
  int failures_ = 0;
  int failed_lists_ = 0;
  int pauses_ = 0;  // Counts scheduled relists; only the latest one runs.
  bool absent_ = false;
  bool expired_ = false;
  bool current_ = false;
  bool ever_current_ = false;
};

}  // namespace berth::kube
