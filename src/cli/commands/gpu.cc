#include <unistd.h>

#include <algorithm>

#include "api/object.h"
#include "base/event_loop.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "model/gpu_labels.h"

namespace berth::cli {
namespace {

struct NamedGpu {
  std::string node;
  std::string uuid;
  std::string title;  // "GPU 3 of h100"
};

// `name` is INDEX, NODE/INDEX or a UUID.
Result<NamedGpu> FindGpu(const Value& top, const std::string& name) {
  const size_t slash = name.find('/');
  const std::string id = name.substr(slash + 1);
  std::vector<NamedGpu> found;
  for (const Value& node : top["nodes"].items()) {
    const std::string& host = node["name"].text();
    for (const Value& card : node["gpus"].items()) {
      if ((slash == std::string::npos || name.substr(0, slash) == host) &&
          (card["index"].text() == id || card["uuid"].text() == id))
        found.push_back({host, card["uuid"].text(), fmt::format("GPU {} of {}", card["index"].text(), host)});
    }
  }
  if (found.empty())
    return Fail("there is no GPU {}; `berth top` lists them, and on a cluster their node needs berth's agent",
                Quoted(name));
  if (found.size() > 1) return Fail("several nodes have a GPU {}; name one, as in {}/{}", id, found.front().node, id);
  return found.front();
}

// An empty value removes the label.
Status LabelNode(client::Client& client, const NamedGpu& gpu, const std::string& key, const std::string& value) {
  LabelRequest request{.targets = {Selection::Of({"Node", "", gpu.node})}, .overwrite = true};
  if (value.empty()) {
    request.remove = {key};
  } else {
    request.set[key] = value;
  }
  BERTH_TRY(client.Call(request));
  return {};
}

Status Reset(client::Client& client, const NamedGpu& gpu, bool waits) {
  const std::string request = std::to_string(SystemClock().Now().time_since_epoch().count());
  BERTH_TRY(LabelNode(client, gpu, CardResetLabel(gpu.uuid), request));
  if (!waits) {
    Print(gpu.title + " is reset once it is idle\n");
    return {};
  }
  for (std::string told;; usleep(500'000)) {
    const bool is_wanted = !LabelOf(BERTH_TRY(client.GetOne({"Node", "", gpu.node})), CardResetLabel(gpu.uuid)).empty();
    const Value described = BERTH_TRY(client.GetOne({"GpuNode", "", gpu.node}));
    const Value& reset = described["status"]["resets"][gpu.uuid];
    // A later reset request by someone else also satisfies this one.
    if (reset["request"].AsInt() >= *ParseInt(request)) {
      BERTH_TRY(LabelNode(client, gpu, CardResetLabel(gpu.uuid), ""));
      if (!reset["error"].text().empty()) return Fail("{} was not reset: {}", gpu.title, reset["error"].text());
      Print(gpu.title + " reset\n");
      return {};
    }
    if (!is_wanted) return Fail("the reset of {} was called off", gpu.title);
    if (const std::string& awaited = reset["waitsFor"].text(); !awaited.empty() && awaited != told)
      Tell(fmt::format("{} waits for {} to end; `berth gpu drain` moves berth's jobs off it", gpu.title,
                       told = awaited));
  }
}

Result<int> RunGpu(const Arguments& arguments) {
  static const Strings kVerbs{"cordon", "drain", "uncordon", "reset"};
  const Strings& words = arguments.words;
  if (words.empty() || !Contains(kVerbs, words[0]))
    return WrongCall("say what to do: " + Join(kVerbs, ", ") + (words.empty() ? "" : DidYouMean(words[0], kVerbs)));
  const std::string& verb = words[0];
  if (words.size() < 2) return WrongCall("name a GPU, by its index, as NODE/INDEX, or by its UUID");
  if (arguments.Has("detach") && verb != "reset") return WrongCall("--detach is for `berth gpu reset`");
  client::Client client = BERTH_TRY(Connect(arguments));
  const std::string ns = BERTH_TRY(NamespaceOf(arguments));
  const Value top = BERTH_TRY(client.Call(TopRequest{ns}));
  if (verb == "reset" && top["simulated"].IsTrue()) return Fail("these GPUs are simulated, and need no reset");
  std::vector<NamedGpu> gpus;
  for (size_t i = 1; i < words.size(); ++i) gpus.push_back(BERTH_TRY(FindGpu(top, words[i])));
  for (const NamedGpu& gpu : gpus) {
    if (verb == "reset") {
      BERTH_TRY(Reset(client, gpu, !arguments.Has("detach")));
      continue;
    }
    const std::string state = verb + "ed";
    BERTH_TRY(LabelNode(client, gpu, CardStateLabel(gpu.uuid), verb == "uncordon" ? "" : state));
    Print(fmt::format("{} {}\n", gpu.title, state));
  }
  return kDone;
}

}  // namespace

Command GpuCommand() {
  return {"gpu",
          "Take single GPUs out of service, reset them, and bring them back",
          "cordon|drain|uncordon|reset [NODE/]INDEX|UUID... [OPTIONS]",
          "  berth gpu cordon 3          it gets no new job\n"
          "  berth gpu drain h100-7/3    and its jobs go back to their queues\n"
          "  berth gpu reset 3           once it is idle; that clears its faults\n"
          "  berth gpu uncordon 3\n",
          {{"-d,--detach", "", "With reset: do not wait for it"},
           kNamespaceOption,
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kWords,
          RunGpu};
}

}  // namespace berth::cli
