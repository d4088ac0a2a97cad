// The requests about checkpoint folders that have outlived their jobs.
#include "standalone/server/access.h"

namespace berth::standalone {
namespace {

std::vector<KeptCheckpoint> VisibleIn(const RequestContext& context, const std::string& ns) {
  std::vector<KeptCheckpoint> kept = context.cluster.checkpoints().Kept();
  std::erase_if(kept, [&](const KeptCheckpoint& each) {
    return (!context.caller.is_admin && each.user != context.caller.user.uid) ||
           (!ns.empty() && !each.workload.ns.empty() && each.workload.ns != ns);
  });
  return kept;
}

Value Describe(const KeptCheckpoint& kept) {
  return Value::Map({{"id", kept.id},
                     {"workload", kept.workload.name.empty() ? "" : kept.workload.Title()},
                     {"namespace", kept.workload.ns},
                     {"user", AccountOf(kept.user).name},
                     {"keptSince", FormatTime(kept.since)},
                     {"path", kept.path}});
}

// A folder is named by its path or its id. A workload's name must name one folder alone, and only among the caller's
// own.
Result<KeptCheckpoint> Choose(const std::vector<KeptCheckpoint>& visible, const std::string& name, uid_t caller) {
  std::vector<KeptCheckpoint> named;
  for (const KeptCheckpoint& kept : visible) {
    if (kept.id == name || kept.path == name) return kept;
    if (kept.user == caller && (kept.workload.name == name || kept.workload.Title() == name)) named.push_back(kept);
  }
  if (named.size() == 1 && !name.empty()) return named.front();
  if (named.size() > 1) {
    return Fail(ErrorCode::kConflict, "{} are kept of {}; give their paths, from `berth checkpoint list`",
                Count(std::ssize(named), "folder"), Quoted(name));
  }
  return Fail(ErrorCode::kNotFound, "you have no kept checkpoint {}; see `berth checkpoint list`", Quoted(name));
}

}  // namespace

Result<Value> LocalBackend::Answer(const ListCheckpointsRequest& request) {
  Value items = Value::List();
  for (const KeptCheckpoint& kept : VisibleIn(context_, request.ns)) items.Append(Describe(kept));
  return Value::Map({{"items", items}});
}

Result<Value> LocalBackend::Answer(const RemoveCheckpointsRequest& request) {
  const std::vector<KeptCheckpoint> visible = VisibleIn(context_, request.ns);
  std::map<std::string, KeptCheckpoint> chosen;
  for (const std::string& name : request.names) {
    const KeptCheckpoint kept = BERTH_TRY(Choose(visible, name, context_.caller.user.uid));
    chosen.emplace(kept.id, kept);
  }
  Value items = Value::List();
  for (const auto& [id, kept] : chosen) {
    BERTH_TRY(context_.cluster.checkpoints().Remove(kept));
    items.Append(Describe(kept));
  }
  // A record that a failed commit leaves behind is harmless, since only folders are listed.
  static_cast<void>(context_.store.Commit());
  return Value::Map({{"items", items}});
}

}  // namespace berth::standalone
