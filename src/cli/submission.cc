#include "cli/submission.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "cli/job_from_flags.h"
#include "cli/options.h"
#include "cli/targets.h"
#include "manifest/core/attempts.h"

namespace berth::cli {

Result<CallerContext> CurrentCallerContext() {
  std::array<char, PATH_MAX> folder{};
  if (getcwd(folder.data(), folder.size()) == nullptr) return FailErrno("cannot tell the current folder");
  StringMap environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  const mode_t mask = umask(0);
  umask(mask);
  return CallerContext{folder.data(), std::move(environment), mask};
}

Result<SubmitJobRequest> RequestFromFlags(const Arguments& arguments) {
  SubmitJobRequest request{.ns = BERTH_TRY(NamespaceOf(arguments))};
  request.caller = BERTH_TRY(CurrentCallerContext());
  request.job = BERTH_TRY(JobFromFlags(arguments, request.caller.folder));
  return request;
}

Status DeleteJob(const client::Address& address, const ObjectKey& job, bool by_sigint) {
  client::Client client = BERTH_TRY(client::Client::Connect(address));
  Selection target = Selection::Of(job);
  target.ignore_missing = true;
  BERTH_TRY(client.Call(DeleteRequest{.targets = {target}, .interrupt = by_sigint}));
  return {};
}

Result<Value> SubmitJob(client::Client& client, const Arguments& arguments, SubmitJobRequest request) {
  if (!client.address().cluster) {
    for (const char* flag : {"volume", "secret"}) {
      if (arguments.Has(flag))
        return Fail("--{} is for a cluster; on one server a job has your files and your environment", flag);
    }
    if (std::string folder = arguments.Get("checkpoint"); !folder.empty() && folder.find("://") == std::string::npos) {
      if (!folder.starts_with('/')) folder.insert(0, request.caller.folder + "/");
      BERTH_TRY(MakeFolder(folder, 0777));
      Annotate(request.job, kCheckpointAnnotation, folder);
    }
  } else if (const auto place = manifest::ParseCheckpoint(arguments.Get("checkpoint"));
             !place && arguments.Has("checkpoint")) {
    return tl::unexpected(place.error());
  }
  Value submitted = BERTH_TRY(client.Call(request));
  Strings warnings = submitted["warnings"].AsStrings();
  for (std::string& warning : warnings) {
    if (!warning.starts_with(kNotePrefix)) warning.insert(0, "warning: ");
  }
  if (arguments.Has("image") && !submitted["runsImages"].IsTrue())
    warnings.emplace_back(
        "the command runs on the host, not in the image; start the server with --podman to use images");
  submitted.At("warnings") = Value::Of(warnings);
  return submitted;
}

}  // namespace berth::cli
