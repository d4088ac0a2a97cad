#include "notebooks/request.h"

#include <algorithm>

#include "manifest/core/metadata.h"
#include "manifest/core/pod.h"
#include "manifest/core/pod_additions.h"
#include "workloads/notebook.h"
#include "workloads/owner.h"

namespace berth::notebooks {
namespace {

std::string WithName(std::string text, const std::string& name) {
  constexpr std::string_view kPlace = "{notebook-name}";
  for (size_t at = 0; (at = text.find(kPlace, at)) != std::string::npos; at += name.size())
    text.replace(at, kPlace.size(), name);
  return text;
}

class Drafter {
 public:
  Drafter(const Value& order, const Value& profile, const NotebookSetting& setting)
      : order_(order, findings_), setting_(setting), form_(setting.form), profile_key_(KeyOf(profile)) {
    Findings ignored;
    if (!profile.is_null()) profile_ = manifest::ReadHardwareProfile(Field(profile, ignored));
  }

  Result<NotebookDraft> Draft() {
    order_.Expect(
        "name type image hardwareProfile gpus gpuVendor cpu memory queue affinity tolerations workspaceSize volumes");
    name_ = order_["name"].Required().Text();
    const bool is_vscode = order_["type"].Choice("jupyter vscode") == "vscode";
    const std::vector<Field> volumes = order_["volumes"].Items();
    BERTH_TRY(FirstFinding());
    pod_.At("spec").At("containers").Append(Value::Map({{"name", "notebook"}}));
    BERTH_TRY(SetImage(form_.images[is_vscode ? 1 : 0]));
    BERTH_TRY(SetResources());
    BERTH_TRY(SetPlacement());
    BERTH_TRY(AddWorkspace());
    BERTH_TRY(AddDataVolumes(volumes));
    for (const auto& [name, value] : form_.environment) manifest::AddVariable(pod_, name, value);
    if (form_.shared_memory && setting_.on_cluster)
      manifest::AddVolume(pod_, "dshm", Value::Map({{"emptyDir", Value::Map({{"medium", "Memory"}})}}), "/dev/shm");

    Value& notebook = draft_.notebook = Value::Map({{"apiVersion", "kubeflow.org/v1"}, {"kind", "Notebook"}});
    notebook.At("metadata") = Value::Map({{"name", name_}, {"namespace", setting_.ns}});
    Annotate(notebook, workloads::kServerTypeAnnotation, is_vscode ? "group-one" : "jupyter");
    if (is_vscode) Annotate(notebook, "notebooks.kubeflow.org/http-rewrite-uri", "/");
    if (profile_) {
      Annotate(notebook, kProfileAnnotation, profile_key_.name);
      Annotate(notebook, kProfileNamespaceAnnotation, profile_key_.ns);
    }
    for (const std::string& label : form_.pod_defaults) notebook.At("metadata").At("labels").At(label) = "true";
    if (order_["queue"].filled()) notebook.At("metadata").At("labels").At(kQueueLabel) = order_["queue"].Text();
    notebook.At("spec").At("template") = pod_;
    const Field whole(notebook, findings_);
    manifest::CheckMetadata(whole["metadata"]);
    workloads::ReadOwner(whole);
    manifest::ReadPod(whole["spec"]["template"]);
    BERTH_TRY(FirstFinding());
    return std::move(draft_);
  }

 private:
  [[nodiscard]] Status FirstFinding() const {
    if (const std::vector<Finding> found = findings_.Sorted(); !found.empty()) return Fail("{}", found.front().message);
    return {};
  }

  Value& server() { return pod_.At("spec").At("containers").items().front(); }

  Result<std::string> Choose(const char* key, const FormChoice& choice) const {
    const Value& given = order_[key].value();
    if (given.is_map() || given.is_list()) return Fail("{} must be a text or a number", key);
    if (given.text().empty() || given.text() == choice.value) return choice.value;
    if (choice.fixed) return Fail("the operator has fixed {} at {}; leave it out", key, Quoted(choice.value));
    return given.text();
  }

  Result<const FormChoice::Option*> ChooseOption(const char* key, const FormChoice& choice,
                                                 bool may_be_none = true) const {
    const std::string chosen = BERTH_TRY(Choose(key, choice));
    if (may_be_none && (chosen.empty() || chosen == "none")) return nullptr;
    Strings keys;
    for (const FormChoice::Option& option : choice.options) {
      if (keys.emplace_back(option.key) == chosen) return &option;
    }
    return Fail("{} cannot be {}; the form offers {}", key, Quoted(chosen), keys.empty() ? "none" : Join(keys, ", "));
  }

  Status SetImage(const FormChoice& images) {
    if (!setting_.runs_images) {
      if (order_["image"].filled())
        return Fail("this server runs no images; leave it out, or start the server with --podman");
      return {};
    }
    const std::string image = BERTH_TRY(Choose("image", images));
    if (!form_.allows_other_images && image != images.value) BERTH_TRY(ChooseOption("image", images, false));
    if (image.empty() && setting_.on_cluster) return Fail("the form has no image of this type; name one");
    if (!image.empty()) server().At("image") = image;
    if (!form_.pull_policy.empty()) server().At("imagePullPolicy") = form_.pull_policy;
    return {};
  }

  // Sets a resource's request and limit. A resource that the HardwareProfile covers is set only if the user gave it.
  Status SetResource(const char* key, const std::string& resource, const FormChoice& choice, std::int64_t limit_milli) {
    const bool is_profiles = profile_ && (profile_->defaults.contains(resource) || IsGpuResource(resource));
    if (is_profiles && !order_[key].filled()) return {};
    const std::string text = BERTH_TRY(Choose(key, choice));
    const auto quantity = ParseQuantity(text);
    if (!quantity) return Fail("{}: {}", key, quantity.error().message);
    const std::int64_t amount = AmountIn(resource, *quantity);
    if (IsGpuResource(resource) && amount % kMilli != 0)
      return Fail("gpus must be a whole number; for part of a card, choose a profile that gives one");
    if (profile_) BERTH_TRY(manifest::CheckWithinProfile(*profile_, resource, amount));
    if (amount == 0 && !is_profiles) return {};
    server().At("resources").At("requests").At(resource) = text;
    if (limit_milli > 0)
      server().At("resources").At("limits").At(resource) = FormatQuantity(resource, Scale(amount, limit_milli, kMilli));
    return {};
  }

  Status SetResources() {
    BERTH_TRY(SetResource("cpu", kCpu, form_.cpu, form_.cpu_limit_milli));
    BERTH_TRY(SetResource("memory", kMemory, form_.memory, form_.memory_limit_milli));
    std::string card = BERTH_TRY(Choose("gpuVendor", form_.vendor));
    if (card != form_.vendor.value) BERTH_TRY(ChooseOption("gpuVendor", form_.vendor, false));
    for (const auto& [resource, amount] : profile_ ? profile_->defaults : Resources{}) {
      if (IsGpuResource(resource)) card = resource;
    }
    return SetResource("gpus", card, form_.gpus, kMilli);
  }

  Status SetPlacement() {
    if (const auto* affinity = BERTH_TRY(ChooseOption("affinity", form_.affinity)))
      pod_.At("spec").At("affinity") = affinity->effect;
    if (const auto* group = BERTH_TRY(ChooseOption("tolerations", form_.tolerations)))
      pod_.At("spec").At("tolerations") = group->effect;
    return {};
  }

  Status Mount(const std::string& name, const Value& source, const std::string& path) {
    if (!path.starts_with('/')) return Fail("{} is no place for a volume; use an absolute path", Quoted(path));
    if (manifest::Lists(server()["volumeMounts"], "mountPath", path))
      return Fail("two volumes are at {}; move one", Quoted(path));
    manifest::AddVolume(pod_, name, source, path);
    return {};
  }

  Status AddFormsVolume(const std::string& name, const Value& volume) {
    const std::string path = WithName(volume["mount"].text(), name_);
    if (volume["newPvc"].is_null()) return Mount(name, volume["existingSource"], path);
    Value& claim = draft_.claims.emplace_back(volume["newPvc"]);
    const std::string claim_name = WithName(KeyOf(claim).name, name_);
    claim.At("apiVersion") = "v1";
    claim.At("kind") = "PersistentVolumeClaim";
    claim.At("metadata").At("name") = claim_name;
    claim.At("metadata").At("namespace") = setting_.ns;
    return Mount(name, manifest::ClaimVolume(claim_name), path);
  }

  Status AddWorkspace() {
    const std::string size = BERTH_TRY(Choose("workspaceSize", form_.workspace_size));
    if (order_["workspaceSize"].filled() && !setting_.on_cluster)
      draft_.warnings.emplace_back("on one server a workspace is a folder, with no size of its own");
    Value workspace = form_.workspace;
    if (workspace.is_null()) return {};
    server().At("workingDir") = WithName(workspace["mount"].text(), name_);
    if (!workspace["newPvc"].is_null()) {
      const auto quantity = ParseQuantity(size);
      if (!quantity || quantity->units < Mebibytes(1).value)
        return Fail("a workspace cannot be {} large; write a size as 30Gi", Quoted(size));
      workspace.At("newPvc").At("spec").At("resources").At("requests").At("storage") = size;
      if (std::string why = workloads::WhyTooSmall({quantity->units}); !why.empty() && setting_.on_cluster)
        draft_.warnings.push_back(std::move(why));
    }
    return AddFormsVolume("workspace", workspace);
  }

  Status AddDataVolumes(const std::vector<Field>& volumes) {
    if (!volumes.empty() && form_.data_volumes_fixed) return Fail("the operator has fixed the volumes; leave them out");
    if (server()["image"].is_null()) {
      if (!volumes.empty())
        return Fail("a notebook without an image sees this machine's folders as they are; leave the volumes out");
      return {};
    }
    int number = 0;
    for (const Value& volume : form_.data_volumes.items())
      BERTH_TRY(AddFormsVolume(fmt::format("data-{}", number++), volume));
    for (const Field& volume : volumes) {
      volume.Expect("source mount");
      const std::string source = volume["source"].Required().Text();
      const bool is_folder = source.starts_with('/') && !setting_.on_cluster;
      BERTH_TRY(
          Mount(fmt::format("data-{}", number++),
                is_folder ? Value::Map({{"hostPath", Value::Map({{"path", source}})}}) : manifest::ClaimVolume(source),
                volume["mount"].Required().Text()));
    }
    return {};
  }

  Findings findings_;
  Field order_;
  const NotebookSetting& setting_;
  const NotebookForm& form_;
  ObjectKey profile_key_;
  std::optional<manifest::HardwareProfile> profile_;
  std::string name_;
  Value pod_;
  NotebookDraft draft_;
};

}  // namespace

Result<NotebookDraft> DraftNotebook(const Value& order, const Value& profile, const NotebookSetting& setting) {
  return Drafter(order, profile, setting).Draft();
}

std::string WorkspaceNameIn(const NotebookForm& form, const std::string& name) {
  const std::string pattern = KeyOf(form.workspace["newPvc"]).name;
  return pattern.empty() ? workloads::UsualWorkspaceOf(name) : WithName(pattern, name);
}

Value PodOfProfile(const ObjectKey& profile, const std::string& ns) {
  Value pod = Value::Map({{"kind", "Pod"}, {"metadata", Value::Map({{"name", "notebook"}, {"namespace", ns}})}});
  Annotate(pod, kProfileAnnotation, profile.name);
  Annotate(pod, kProfileNamespaceAnnotation, profile.ns);
  pod.At("spec").At("restartPolicy") = "Always";
  pod.At("spec").At("containers").Append(Value::Map({{"name", "notebook"}}));
  return pod;
}

}  // namespace berth::notebooks
