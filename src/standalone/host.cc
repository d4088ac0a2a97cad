#include "standalone/host.h"

#include <algorithm>

#include "workloads/failure_policy.h"
#include "workloads/notebook.h"

namespace berth::standalone {
namespace {

constexpr const char* kNoClaims =
    "one server does not honour resourceClaims, which need a DRA driver; ask for nvidia.com/gpu";

std::string WhyNoCommand(const Host& host, const manifest::Container& container) {
  if (!container.command.empty() || RunsInImage(host, container)) return "";
  if (container.image.empty())
    return fmt::format("container {} has neither a command nor an image; give it one", Quoted(container.name));
  return fmt::format(
      "container {} has no command, and this server runs no images; give it a command, or start the "
      "server with --podman",
      Quoted(container.name));
}

// `is_notebook` marks a notebook's server container, which needs no command and whose PVCs become host folders.
void CheckContainer(const Host& host, const Field& field, const Field& volumes, bool is_notebook) {
  const manifest::Container container = manifest::ReadContainer(field, false);
  const bool in_image = RunsInImage(host, container);
  if (const std::string why = WhyNoCommand(host, container); !why.empty() && !is_notebook) {
    field.Warn(why);
  } else if (!container.image.empty() && !in_image) {
    field["image"].Warn(
        "the command runs on the host, not in this image; start the server with --podman to use images");
  }
  for (const Field& mount : field["volumeMounts"].Items()) {
    const auto is_host_path = [&](const Field& volume) {
      return volume["name"].Text() == mount["name"].Text() && volume["hostPath"];
    };
    const auto is_claim = [&](const Field& volume) {
      return volume["name"].Text() == mount["name"].Text() && volume["persistentVolumeClaim"];
    };
    const bool is_home = mount["mountPath"].Text() == field["workingDir"].Text(workloads::kNotebookHome);
    if (is_notebook && (in_image || is_home) && std::ranges::any_of(volumes.Items(), is_claim)) continue;
    if (!in_image) {
      mount.Warn("this volume is not mounted, since the command runs on the host; use the host's own paths");
    } else if (std::ranges::none_of(volumes.Items(), is_host_path)) {
      mount.Warn("this volume is not mounted, since one server has only hostPath volumes; use one of those");
    }
  }
  for (const Field& variable : field["env"].Items()) {
    if (!variable["valueFrom"]["fieldRef"])
      variable["valueFrom"].WarnUnhonoured("the variable stays unset, so give it a value");
    if (variable["name"].Text() == "CUDA_VISIBLE_DEVICES")
      variable.Warn("berth sets CUDA_VISIBLE_DEVICES itself; remove this");
  }
  field["envFrom"].WarnUnhonoured("list the variables under env");
  field["securityContext"]["runAsUser"].WarnUnhonoured("it runs as the user who submits it");
  for (const char* probe : {"livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "restartPolicyRules"}) {
    field[probe].WarnUnhonoured("one server only watches whether the process runs");
  }
}

}  // namespace

bool UsesImage(const Host& host, const Value& pod) {
  const auto has_image = [](const Value& container) { return !container["image"].text().empty(); };
  return !host.podman.empty() && (std::ranges::any_of(pod["spec"]["containers"].items(), has_image) ||
                                  std::ranges::any_of(pod["spec"]["initContainers"].items(), has_image));
}

std::string WhyNotRunnable(const Host& host, const manifest::PodSpec& pod) {
  if (pod.has_claims()) return kNoClaims;
  for (const manifest::Container& container : pod.containers) {
    if (std::string why = WhyNoCommand(host, container); !why.empty()) return why;
  }
  return "";
}

void CheckForHost(const Host& host, const Field& workload) {
  const Field spec = workload["spec"];
  const Field pod = workload["kind"].Text() == "Pod" ? spec : spec["template"]["spec"];
  for (const char* list : {"initContainers", "containers"}) {
    for (const Field& container : pod[list].Items())
      CheckContainer(
          host, container, pod["volumes"],
          &container.value() == &workloads::ServerOf(workload.value()) && workload["kind"].Text() == "Notebook");
  }
  if (pod["resourceClaims"].filled()) pod["resourceClaims"].Warn(kNoClaims);
  pod["securityContext"]["runAsUser"].WarnUnhonoured("it runs as the user who submits it");
  if (workload["kind"].Text() == "Job") workloads::CheckFailurePolicy(spec);
  spec["successPolicy"].WarnUnhonoured("one server runs all completions");
  if (spec["strategy"]["type"].Text("Recreate") != "Recreate" || spec["strategy"]["rollingUpdate"]) {
    spec["strategy"].WarnUnhonoured("one server replaces all pods at once, as Recreate does");
  }
  if (spec["paused"].Flag()) spec["paused"].WarnUnhonoured("a change of the template replaces the pods");
}

}  // namespace berth::standalone
