#include "client/notebooks.h"

#include <algorithm>

#include "client/cluster/remote_cluster.h"
#include "manifest/catalog.h"
#include "manifest/core/metadata.h"
#include "workloads/notebook.h"

namespace berth::client {
namespace {

Result<std::vector<Value>> List(Client& client, const char* kind, const std::string& ns) {
  return BERTH_TRY(client.Call(Value::Map({{"op", "get"}, {"kind", kind}, {"namespace", ns}})))["items"].items();
}

Result<Value> AskCluster(RemoteCluster& cluster, const std::string& ns, const Strings& profiles) {
  Value reply = cluster.AskController(fmt::format("vacancies?namespace={}&profiles={}", ns, Join(profiles, ",")))
                    .value_or(Value());
  const kube::ApiReply form = cluster.api().Exchange(
      {.path = kube::PathOf(ObjectKey{"ConfigMap", cluster.BerthsNamespace(), notebooks::kFormConfigMap})});
  if (form.status != 404) reply.At("form") = BERTH_TRY(form.Parsed())["data"][notebooks::kFormFile];
  reply.At("runsImages") = true;
  return reply;
}

// Null for no name.
Result<Value> FindProfile(const NotebookOffer& offer, const std::string& name) {
  if (name.empty()) return Value();
  manifest::Catalog catalog;
  for (const Value& profile : offer.profiles) catalog.Set(KeyOf(profile), &profile);
  const size_t slash = name.find('/');
  const std::string ns = slash == std::string::npos ? "" : name.substr(0, slash);
  BERTH_TRY(catalog.FindProfile(name.substr(slash + 1), ns, offer.setting.ns));
  Value found;
  for (const Value& profile : offer.profiles) {
    const ObjectKey key = KeyOf(profile);
    if (key.name == name.substr(slash + 1) && (found.is_null() || key.ns == (ns.empty() ? offer.setting.ns : ns)))
      found = profile;
  }
  return found;
}

Status MakeClaim(kube::Api& api, Value claim, const std::string& user, Strings& warnings) {
  Annotate(claim, workloads::kCreatorAnnotation, user);
  const ObjectKey key = KeyOf(claim);
  const auto old = BERTH_TRY(kube::Fetch(api, key));
  if (!old)
    return api.Call(kube::Writing("POST", kube::PathOf(ObjectKey{key.kind, key.ns}), claim))
        .map([](const Value& /*made*/) {});
  if (const std::string& owner = AnnotationOf(*old, workloads::kCreatorAnnotation); !owner.empty() && owner != user)
    return Fail("volume {} belongs to {}; give the notebook another name", key.name, owner);
  if (IsBeingDeleted(*old)) return Fail("volume {} is still being deleted; try again when it has gone", key.name);
  warnings.push_back(fmt::format("it takes over volume {}, with its files and its size of {}", key.name,
                                 (*old)["spec"]["resources"]["requests"]["storage"].text()));
  return {};
}

// It is tried first, so that a refusal leaves no claim behind.
Status CreateOnCluster(RemoteCluster& cluster, notebooks::NotebookDraft& draft) {
  kube::Api& api = cluster.api();
  const std::string user = BERTH_TRY(FetchUserName(cluster));
  const ObjectKey key = KeyOf(draft.notebook);
  Annotate(draft.notebook, workloads::kCreatorAnnotation, user);
  const std::string path = kube::PathOf(ObjectKey{key.kind, key.ns});
  const kube::ApiReply tried = api.Exchange(kube::Writing("POST", path + "?dryRun=All", draft.notebook));
  if (tried.status == 409) return Fail("{0} exists; use another name, or `berth delete {0}` first", key.Title());
  if (tried.status == 404 && tried.error.find("namespaces") == std::string::npos)
    return Fail("this cluster has no Notebooks; set the chart's notebooks.run");
  BERTH_TRY(tried.Parsed());
  for (const Value& volume : draft.notebook["spec"]["template"]["spec"]["volumes"].items()) {
    const ObjectKey claim{"PersistentVolumeClaim", key.ns, volume["persistentVolumeClaim"]["claimName"].text()};
    if (!claim.name.empty() && std::ranges::count(draft.claims, claim, KeyOf) == 0 &&
        !BERTH_TRY(kube::Fetch(api, claim)))
      return Fail("namespace {} has no claim {}; create it first", key.ns, Quoted(claim.name));
  }
  for (const Value& claim : draft.claims) BERTH_TRY(MakeClaim(api, claim, user, draft.warnings));
  BERTH_TRY(api.Call(kube::Writing("POST", path, draft.notebook)));
  for (const std::string& warning : tried.warnings)
    draft.warnings.push_back(warning.substr(warning.starts_with("berth: ") ? 7 : 0));
  return {};
}

Status CheckOwnsClaim(RemoteCluster& cluster, const ObjectKey& key) {
  const auto claim = BERTH_TRY(kube::Fetch(cluster.api(), key));
  const std::string owner = claim ? AnnotationOf(*claim, workloads::kCreatorAnnotation) : "";
  if (!claim || owner == BERTH_TRY(FetchUserName(cluster))) return {};
  return Fail("nothing was deleted, since workspace {} belongs to {}; leave it, or use `kubectl delete pvc`", key.name,
              owner.empty() ? "whoever made it without berth" : owner);
}

Result<bool> DeleteClaim(Client& client, const ObjectKey& key) {
  kube::Api& api = client.address().cluster->api();
  const auto claim = BERTH_TRY(kube::Fetch(api, key));
  if (!claim) return false;
  for (const Value& other : BERTH_TRY(kube::ListAll(api, "Notebook", {key.ns}))) {
    for (const Value& volume : other["spec"]["template"]["spec"]["volumes"].items()) {
      if (volume["persistentVolumeClaim"]["claimName"].text() == key.name && !IsBeingDeleted(other))
        return Fail("workspace {} is kept, since {} has it too", key.name, KeyOf(other).Title());
    }
  }
  BERTH_TRY(api.Call(kube::Deleting(key, UidOf(*claim))));
  return true;
}

}  // namespace

Result<Value> FetchObject(Client& client, const ObjectKey& key) {
  const Value request =
      Value::Map({{"op", "get"}, {"kind", key.kind}, {"namespace", key.ns}, {"names", Value::List({key.name})}});
  return BERTH_TRY(client.Call(request))["items"].items().front();
}

Result<std::string> FetchUserName(RemoteCluster& cluster) {
  const Value review = Value::Map({{"apiVersion", "authentication.k8s.io/v1"}, {"kind", "SelfSubjectReview"}});
  return BERTH_TRY(cluster.api().Call(kube::Writing("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews",
                                                    review)))["status"]["userInfo"]["username"]
      .text();
}

Result<NotebookOffer> FetchOffer(Client& client, const std::string& ns) {
  BERTH_TRY(manifest::CheckNamespace(ns));
  RemoteCluster* cluster = client.address().cluster.get();
  auto profiles = List(client, "HardwareProfile", "");
  NotebookOffer offer{.profiles = BERTH_TRY(profiles ? std::move(profiles) : List(client, "HardwareProfile", ns))};
  Strings names;
  for (const Value& profile : offer.profiles) names.push_back(KeyOf(profile).ns + "/" + KeyOf(profile).name);
  const Value reply = BERTH_TRY(
      cluster != nullptr
          ? AskCluster(*cluster, ns, names)
          : client.Call(Value::Map({{"op", "offerNotebooks"}, {"namespace", ns}, {"profiles", Value::Of(names)}})));
  const std::string form = reply["form"].is_null() ? "spawnerFormDefaults: {}" : reply["form"].text();
  auto loaded = BERTH_TRY(notebooks::LoadNotebookForm({notebooks::kFormFile, form}));
  offer.setting = {ns, std::move(loaded), cluster != nullptr, reply["runsImages"].IsTrue()};
  offer.vacancies = reply["vacancies"];
  return offer;
}

Result<Strings> CreateNotebook(Client& client, const std::string& ns, const Value& order, const std::string& path) {
  const NotebookOffer offer = BERTH_TRY(FetchOffer(client, ns));
  const Value profile = BERTH_TRY(FindProfile(offer, order["hardwareProfile"].text()));
  notebooks::NotebookDraft draft = BERTH_TRY(notebooks::DraftNotebook(order, profile, offer.setting));
  if (client.address().cluster) {
    BERTH_TRY(CreateOnCluster(*client.address().cluster, draft));
    return draft.warnings;
  }
  if (!path.empty() && workloads::ServerOf(draft.notebook)["image"].is_null())
    workloads::SetServerVariable(draft.notebook.At("spec").At("template"),
                                 Value::Map({{"name", "PATH"}, {"value", path}}));
  const Value reply =
      BERTH_TRY(client.Call(Value::Map({{"op", "submitNotebook"}, {"namespace", ns}, {"notebook", draft.notebook}})));
  std::ranges::copy(reply["warnings"].AsStrings(), std::back_inserter(draft.warnings));
  return draft.warnings;
}

Status SetNotebookStopped(Client& client, const ObjectKey& key, bool stopped, const std::string& path) {
  if (!client.address().cluster) {
    BERTH_TRY(client.Call(Value::Map(
        {{"op", "switchNotebook"}, {"namespace", key.ns}, {"name", key.name}, {"stop", stopped}, {"path", path}})));
    return {};
  }
  if (workloads::IsStopped(BERTH_TRY(FetchObject(client, key))) == stopped) return {};
  Value patch;
  patch.At("metadata").At("annotations").At(workloads::kStoppedAnnotation) =
      stopped ? FormatTime(SystemClock().Now()) : Value();
  BERTH_TRY(client.address().cluster->api().Call(kube::Patching(kube::PathOf(key), patch)));
  return {};
}

Result<std::string> DeleteNotebook(Client& client, const ObjectKey& key, bool workspace) {
  const bool on_cluster = client.address().cluster != nullptr;
  const Value target = Value::Map(
      {{"kind", key.kind}, {"namespace", key.ns}, {"names", Value::List({key.name})}, {"ignoreMissing", workspace}});
  Value request = target;
  request.At("op") = "get";
  const std::vector<Value> found = BERTH_TRY(client.Call(request))["items"].items();
  const Value notebook = found.empty() ? Value() : found.front();
  std::string claim = workloads::WorkspaceClaimOf(notebook);
  const auto offer = FetchOffer(client, key.ns);
  const std::string usual =
      notebooks::WorkspaceNameIn(offer ? offer->setting.form : notebooks::NotebookForm{}, key.name);
  if (notebook.is_null()) claim = usual;
  if (claim.empty() && !on_cluster) claim = workloads::UsualWorkspaceOf(key.name);
  if (workspace && on_cluster && !claim.empty())
    BERTH_TRY(CheckOwnsClaim(*client.address().cluster, {"PersistentVolumeClaim", key.ns, claim}));
  BERTH_TRY(client.Call(Value::Map({{"op", "delete"}, {"targets", Value::List({target})}, {"force", workspace}})));
  if (claim.empty()) return "";
  if (!workspace) {
    return fmt::format(
        "its workspace {} is kept{}", on_cluster ? claim : notebook["status"]["workspace"].text(),
        claim == usual ? fmt::format("; `berth notebook delete {} --workspace` deletes it", key.name) : "");
  }
  const Value removal = Value::Map({{"op", "removeWorkspace"},
                                    {"namespace", key.ns},
                                    {"claim", claim},
                                    {"owner", AnnotationOf(notebook, kUserAnnotation)}});
  const bool removed = on_cluster ? BERTH_TRY(DeleteClaim(client, {"PersistentVolumeClaim", key.ns, claim}))
                                  : BERTH_TRY(client.Call(removal))["removed"].IsTrue();
  if (!removed && notebook.is_null()) return Fail("there is no {}, and no workspace {}", key.Title(), claim);
  return removed ? fmt::format("its workspace {} is deleted", claim) : "";
}

}  // namespace berth::client
