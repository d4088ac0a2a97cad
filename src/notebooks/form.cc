#include "notebooks/form.h"

#include <algorithm>

#include "document/json.h"
#include "document/yaml.h"
#include "manifest/core/selectors.h"
#include "workloads/notebook.h"

namespace berth::notebooks {
namespace {

bool IsNone(const std::string& text) { return text.empty() || Lower(text) == "none"; }

// Reads a resource quantity as text. An unquoted number is accepted too.
std::string ReadAmount(const Field& field, std::string_view resource) {
  return field.Amount(resource) >= 0 ? field.value().text() : "";
}

void ReadImages(const Field& field, FormChoice& images) {
  field.Expect("value options readOnly");
  images = {field["value"].Text(), field["readOnly"].Flag()};
  for (const std::string& image : field["options"].Texts()) images.options.push_back({image, image});
  if (images.value.empty() && !images.options.empty()) images.value = images.options.front().key;
}

void ReadResource(const Field& field, const char* resource, FormChoice& choice, std::int64_t& limit_milli) {
  field.Expect("value limitFactor readOnly");
  if (field["value"].filled()) choice.value = ReadAmount(field["value"], resource);
  choice.fixed = field["readOnly"].Flag();
  const Field factor = field["limitFactor"];
  if (IsNone(factor.value().text())) return;
  limit_milli = factor.Amount(kCpu);
  if (limit_milli < kMilli) factor.Error("a limit cannot be under its request; use 1 or more, or \"none\"");
}

void ReadGpus(const Field& field, NotebookForm& form) {
  field.Expect("value readOnly");
  const Field value = field["value"];
  value.Expect("num vendor vendors");
  if (!IsNone(value["num"].value().text())) form.gpus.value = ReadAmount(value["num"], kGpu);
  form.gpus.fixed = form.vendor.fixed = field["readOnly"].Flag();
  if (value["vendors"].filled()) form.vendor.options.clear();
  for (const Field& vendor : value["vendors"].Items()) {
    vendor.Expect("limitsKey uiName");
    const std::string resource = vendor["limitsKey"].Required().Text();
    form.vendor.options.push_back({resource, vendor["uiName"].Text(resource)});
  }
  if (!form.vendor.options.empty()) form.vendor.value = form.vendor.options.front().key;
  if (value["vendor"].filled()) form.vendor.value = value["vendor"].Text();
}

FormChoice ReadGroups(const Field& field, const std::string& key, const std::string& effect) {
  field.Expect("value options readOnly");
  FormChoice choice{IsNone(field["value"].Text()) ? "" : field["value"].Text(), field["readOnly"].Flag()};
  Strings keys;
  for (const Field& option : field["options"].Items()) {
    option.Expect(fmt::format("{} displayName {}", key, effect));
    NodeRules rules;
    if (effect == "affinity") manifest::ReadNodeAffinity(option[effect]["nodeAffinity"], rules);
    if (effect == "tolerations") manifest::ReadTolerations(option[effect]);
    const std::string& name = keys.emplace_back(option[key].Required().Text());
    choice.options.push_back({name, option["displayName"].Text(name), option[effect].Required().value()});
  }
  if (!choice.value.empty() && !Contains(keys, choice.value)) {
    field["value"].Error(fmt::format("no option has the {} {}{}", key, Quoted(choice.value),
                                     DidYouMean(choice.value, keys, "; add one")));
  }
  return choice;
}

Field SizeOf(const Field& volume) { return volume["newPvc"]["spec"]["resources"]["requests"]["storage"]; }

void CheckVolume(const Field& volume) {
  volume.Expect("mount newPvc existingSource");
  if (!volume["mount"].Required().Text().starts_with('/'))
    volume["mount"].Error("a mount is an absolute path; write it as /home/jovyan");
  if (volume["existingSource"]) return;
  static_cast<void>(volume["newPvc"].Required()["metadata"]["name"].Required().Text());
  ReadAmount(SizeOf(volume).Required(), kMemory);
}

void ReadWorkspace(const Field& field, NotebookForm& form) {
  form.workspace = Value::Map({{"mount", workloads::kNotebookHome}});
  Value& claim = form.workspace.At("newPvc");
  claim.At("metadata").At("name") = "{notebook-name}-workspace";
  claim.At("spec").At("accessModes").Append("ReadWriteOnce");
  if (!field) return;
  field.Expect("value readOnly");
  form.workspace = field["value"].filled() ? field["value"].value() : Value();
  const Field size = SizeOf(field["value"]);
  form.workspace_size = {size.value().text(), field["readOnly"].Flag() || !size};
  if (field["value"].filled()) CheckVolume(field["value"]);
  if (const std::string why = workloads::WhyTooSmall({size.Amount(kMemory)}); size && !why.empty()) size.Warn(why);
}

// Kubeflow accepts environment variables as a map, or as a string that holds a JSON map.
StringMap ReadEnvironment(const Field& field) {
  if (field.value().is_map() || !field.filled()) return field.value().AsStringMap();
  const auto map = ParseJson(field.Text());
  if (!map || !map->is_map()) field.Error("this is no map of variables; write it as {NAME: value}");
  return map.value_or(Value()).AsStringMap();
}

Value DescribeChoice(const FormChoice& choice) {
  Value options = Value::List();
  for (const auto& option : choice.options) options.Append(Value::Map({{"key", option.key}, {"title", option.title}}));
  return Value::Map({{"value", choice.value}, {"fixed", choice.fixed}, {"options", options}});
}

}  // namespace

NotebookForm ReadNotebookForm(const Field& document) {
  const Field fields = document["spawnerFormDefaults"];
  fields.Expect(
      "image imageGroupOne imageGroupTwo allowCustomImage hideRegistry hideTag imagePullPolicy cpu memory gpus "
      "workspaceVolume dataVolumes affinityConfig tolerationGroup shm configurations environment");
  NotebookForm form{.allows_other_images = fields["allowCustomImage"].Flag(true)};
  ReadImages(fields["image"], form.images[0]);
  ReadImages(fields["imageGroupOne"], form.images[1]);
  if (const Field policy = fields["imagePullPolicy"]["value"])
    form.pull_policy = policy.Choice("IfNotPresent Always Never");
  ReadResource(fields["cpu"], kCpu, form.cpu, form.cpu_limit_milli);
  ReadResource(fields["memory"], kMemory, form.memory, form.memory_limit_milli);
  ReadGpus(fields["gpus"], form);
  form.affinity = ReadGroups(fields["affinityConfig"], "configKey", "affinity");
  form.tolerations = ReadGroups(fields["tolerationGroup"], "groupKey", "tolerations");
  ReadWorkspace(fields["workspaceVolume"], form);
  for (const Field& volume : fields["dataVolumes"]["value"].Items()) CheckVolume(volume);
  form.data_volumes = fields["dataVolumes"]["value"].value();
  form.data_volumes_fixed = fields["dataVolumes"]["readOnly"].Flag();
  form.shared_memory = fields["shm"]["value"].Flag(true);
  form.pod_defaults = fields["configurations"]["value"].Texts();
  form.environment = ReadEnvironment(fields["environment"]["value"]);
  return form;
}

Result<NotebookForm> LoadNotebookForm(const Source& source) {
  const auto documents = ParseYaml(source.text);
  if (!documents)
    return Fail("{}", Format({source.name, documents.error().position, Level::kError, documents.error().message}));
  if (documents->empty()) return Fail("{} is empty; put Kubeflow's spawnerFormDefaults there", source.name);
  const Value& document = documents->front();
  if (const Value& inner = document["data"][kFormFile]; !inner.text().empty())
    return LoadNotebookForm({fmt::format("{}[{}]", source.name, kFormFile), inner.text()});
  Findings findings;
  findings.SetFile(source.name);
  const Field field(document, findings);
  static_cast<void>(field["spawnerFormDefaults"].Required());
  NotebookForm form = ReadNotebookForm(field);
  for (const Finding& finding : findings.Sorted()) {
    if (finding.level == Level::kError) return Fail("{}", Format(finding));
  }
  return form;
}

Value DescribeForm(const NotebookForm& form) {
  return Value::Map({{"images", Value::Map({{"jupyter", DescribeChoice(form.images[0])},
                                            {"vscode", DescribeChoice(form.images[1])}})},
                     {"allowsOtherImages", form.allows_other_images},
                     {"cpu", DescribeChoice(form.cpu)},
                     {"memory", DescribeChoice(form.memory)},
                     {"gpus", DescribeChoice(form.gpus)},
                     {"gpuVendor", DescribeChoice(form.vendor)},
                     {"affinity", DescribeChoice(form.affinity)},
                     {"tolerations", DescribeChoice(form.tolerations)},
                     {"workspaceSize", DescribeChoice(form.workspace_size)},
                     {"ampleWorkspaceBytes", workloads::kAmpleWorkspace.value},
                     {"volumesFixed", form.data_volumes_fixed}});
}

}  // namespace berth::notebooks
