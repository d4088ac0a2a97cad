// Runs cloud tasks for a real cluster. Each worker has its own thread and connections, so a slow cloud blocks neither
// the scheduler nor another cloud. Nothing is written to the cluster or a cloud once the leader's lease has run out.
#pragma once

#include <atomic>
#include <mutex>

#include "autoscaler/work_queue.h"

namespace berth::autoscaler {

class ThreadedWorkQueue final : public CloudWorkQueue {
 public:
  // `session` must outlive the queue. Secrets are read from namespace `ns`.
  ThreadedWorkQueue(kube::Session& session, std::string ns);
  ~ThreadedWorkQueue() override;

  void AllowWritesFor(Duration time_left) { writes_until_ = (Uptime() + time_left).count(); }
  void Run(const std::string& key, const cloud::CloudAccount& account, CloudTask task) override;
  void Close(const std::string& key) override;

 private:
  class Worker;

  void Deliver(std::function<void()> then);
  void TakeDeliveries();

  kube::Session& session_;
  std::string ns_;
  std::atomic<std::int64_t> writes_until_ = 0;  // In milliseconds of Uptime().
  Fd wakeup_;
  std::mutex mutex_;
  std::vector<std::function<void()>> delivered_;
  std::map<std::string, std::unique_ptr<Worker>> workers_;
};

}  // namespace berth::autoscaler
