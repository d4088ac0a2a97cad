// Joins the standard streams to a container on a cluster, through the API server.

#pragma once

#include <optional>
#include <string>

#include "api/object.h"
#include "kube/channels.h"

namespace berth::cli {

class PodStreams {
 public:
  struct Options {
    std::string container;
    Strings command;  // Without one, the streams are those of the container's own command.
    bool has_input = false;
    bool is_terminal = false;
  };
  static Result<PodStreams> Open(kube::Session& session, const ObjectKey& pod, const Options& options);

  // Relays until the command ends, and gives its exit status; or nothing once `signals` is readable.
  Result<std::optional<int>> Relay(int signals);
  [[nodiscard]] bool has_printed() const { return has_printed_; }

 private:
  PodStreams(kube::Channels channels, const Options& options)
      : channels_(std::move(channels)), has_input_(options.has_input), is_terminal_(options.is_terminal) {}

  // Prints some of what has arrived, and returns whether there may be more.
  Result<bool> CopyOutput();
  Status CopyInput();
  Status SendSize();

  kube::Channels channels_;
  bool has_input_;
  bool is_terminal_;
  bool has_printed_ = false;
  std::optional<int> status_;
};

}  // namespace berth::cli
