#include "standalone/server/notice_sender.h"

#include <fcntl.h>

#include "api/requests.h"
#include "standalone/pending_notices.h"
#include "workloads/notices.h"

namespace berth::standalone {
namespace {

std::string LaunchIdOf(const ObjectKey& notice) { return "notice-" + notice.name; }

}  // namespace

NoticeSender::NoticeSender(store::Store& store, const LocalCluster& cluster, runtime::ProcessRunner& runner)
    : store_(store), cluster_(cluster), runner_(runner) {
  store_.ForEach(kNoticeKind, "",
                 [&](const Value& notice) { by_user_[notice["user"].text()].notices.push_back(KeyOf(notice)); });
}

Status NoticeSender::Send(const ObjectKey& key) {
  const Value notice = store_.Get(key).value_or(Value());
  const auto user = ParseUser(notice["user"].text());
  if (!user) return Fail("it has no user");
  const std::string script = workloads::NotifyScript(notice["environment"][workloads::kNotifyVariable].text());
  const runtime::Launch launch{.id = LaunchIdOf(key),
                               .programs = {{.argv = {"/bin/sh", "-c", script},
                                             .env = runtime::Assignments(notice["environment"].AsStringMap()),
                                             .folder = notice["folder"].text()}},
                               .user = *user,
                               .umask = static_cast<mode_t>(notice["umask"].AsInt()),
                               .hidden_devices = cluster_.AllDevices(),
                               .cgroup = cluster_.host().cgroup_version != 0 ? LaunchIdOf(key) : "",
                               .max_processes = cluster_.host().max_processes,
                               .deadline = workloads::kNoticeDeadline,
                               .streams = runtime::Launch::Streams::kInherited};
  std::vector<Fd> streams;
  while (streams.size() < 3) streams.push_back(BERTH_TRY(OpenFile("/dev/null", O_RDWR)));
  return runner_.Exec("", launch, streams);
}

void NoticeSender::Conclude(Backlog& backlog, const std::string& failure) {
  const Value notice = store_.Get(backlog.notices.front()).value_or(Value());
  store_.Remove(backlog.notices.front());
  backlog.notices.pop_front();
  backlog.is_sending = false;
  auto job = failure.empty() ? std::nullopt : store_.Get(KeyIn(notice["job"]));
  if (!job || UidOf(*job) != notice["job"]["uid"].text()) return;
  job->At("status").At("warning") = fmt::format("the notice of its {} was not delivered: {}",
                                                notice["environment"][workloads::kEventVariable].text(), failure);
  store_.Put(std::move(*job));
}

bool NoticeSender::Step(const std::set<ObjectKey>& touched, const std::map<std::string, int>& ended) {
  std::map<std::int64_t, Value> fresh;
  for (auto key = touched.lower_bound({kNoticeKind}); key != touched.end() && key->kind == kNoticeKind; ++key) {
    if (const auto notice = store_.Get(*key)) fresh[(*notice)["metadata"]["resourceVersion"].AsInt()] = *notice;
  }
  for (const auto& [version, notice] : fresh) {
    std::deque<ObjectKey>& notices = by_user_[notice["user"].text()].notices;
    if (std::ranges::count(notices, KeyOf(notice)) == 0) notices.push_back(KeyOf(notice));
  }
  const std::int64_t revision = store_.revision();
  for (auto& [user, backlog] : by_user_) {
    if (const auto result = backlog.is_sending ? ended.find(LaunchIdOf(backlog.notices.front())) : ended.end();
        result != ended.end())
      Conclude(backlog, result->second == 0 ? "" : fmt::format("its command exited with status {}", result->second));
    while (!backlog.is_sending && !backlog.notices.empty()) {
      const Status sent = Send(backlog.notices.front());
      backlog.is_sending = sent.has_value();
      if (!sent) Conclude(backlog, sent.error().message);
    }
  }
  return store_.revision() != revision;
}

}  // namespace berth::standalone
