#include "cli/cluster_logs.h"

#include <unistd.h>

#include "kube/resources.h"

namespace berth::cli {

Status ClusterLogs::Open(const Value& pod) {
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Value& container : pod["status"][list].items()) {
      const std::string& name = container["name"].text();
      const std::string& id = container["containerID"].text();
      if (id.empty() || (!style_.container.empty() && name != style_.container)) continue;
      const auto [entry, is_new] = streams_.try_emplace(id);
      Stream& stream = entry->second;
      stream.container_ended = container["state"]["running"].is_null();
      if (!is_new) continue;
      stream.path = fmt::format("{}?timestamps=true&container={}", kube::PathOf(KeyOf(pod), "log"), name);
      stream.prefix = style_.PrefixOf(pod);
      // After a container restarts, the same URL gives the new container's log, so older streams are finished.
      for (Stream* older : in_order_) older->complete |= older->path == stream.path;
      in_order_.push_back(&stream);
    }
  }
  return status_;
}

void ClusterLogs::Read(Stream& stream, bool follow) {
  kube::ApiCall call{
      .path = stream.path, .accept = "*/*", .timeout = {}, .on_data = [this, &stream](std::string_view data) {
        return Take(stream, data);
      }};
  if (follow) call.path += "&follow=true";
  if (!stream.last_time.empty()) {
    call.path += "&sinceTime=" + net::EscapeForUrl(FormatTime(ParseTime(stream.last_time).value_or(Time())));
  } else if (style_.tail) {
    call.path += fmt::format("&tailLines={}", *style_.tail);
  }
  stream.reading = stream.skipping = true;
  stream.partial_line.clear();
  api_.Send(std::move(call), [this, &stream, follow](const kube::ApiReply& reply) {
    stream.reading = false;
    stream.not_before = Uptime() + Seconds(1);
    if (reply.ok() && !stream.partial_line.empty())
      Print(stream, stream.partial_line + (stream.prefix.empty() ? "" : "\n"));
    const bool gone = reply.status == 404 || reply.status == 400;
    // A kubelet that has just restarted also answers 404 or 400 for a moment, so retry.
    constexpr int kMaxMisses = 30;
    stream.misses = gone ? stream.misses + 1 : 0;
    stream.complete |= (!follow && stream.container_ended) || stream.misses > kMaxMisses;
    if (!reply.ok() && !gone && (!follow || reply.status / 100 == 4) && status_)
      status_ = Fail("cannot read the output: {}", reply.error);
  });
}

void ClusterLogs::Print(Stream& stream, std::string_view line) {
  const std::string_view time = line.substr(0, line.find(' '));
  if (!ParseTime(time)) return;  // No timestamp: this is the kubelet's message that the log is gone.
  stream.skipping &= time <= stream.last_time;
  if (stream.skipping || !status_) return;
  if (time > stream.last_time) stream.last_time = time;
  status_ = WriteAll(style_.fd, stream.prefix + std::string(line.substr(std::min(time.size() + 1, line.size()))));
}

bool ClusterLogs::Take(Stream& stream, std::string_view data) {
  bytes_ += data.size();
  for (size_t end = 0; (end = data.find('\n')) != std::string_view::npos; data.remove_prefix(end + 1))
    Print(stream, std::exchange(stream.partial_line, {}).append(data.substr(0, end + 1)));
  stream.partial_line.append(data);
  return status_.has_value();
}

// A followed log stream ends when its container does, but may have been cut short, so the rest is requested again.
void ClusterLogs::Drain(Stream& stream) {
  const auto await = [&] {
    while (stream.reading) api_.session().loop().Turn(Seconds(1));
  };
  await();
  if (!stream.complete) Read(stream, false);
  await();
}

Result<Duration> ClusterLogs::Poll() {
  bool any = false;
  for (Stream* stream : in_order_) {
    if (!stream->reading && stream->container_ended) Drain(*stream);
    if (!stream->reading && !stream->complete && Uptime() >= stream->not_before) Read(*stream, true);
    any |= !stream->complete;
  }
  const size_t before = bytes_;
  api_.session().loop().Turn({});
  BERTH_TRY(status_);
  return Duration(!any ? 60'000 : bytes_ > before ? 0 : 25);
}

Status ClusterLogs::Finish() {
  for (Stream* stream : in_order_) Drain(*stream);
  return status_;
}

}  // namespace berth::cli
