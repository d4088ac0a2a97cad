// libFuzzer's way into each reader of outside text. BERTH_READER names the one to run; see run.py.
#include <sys/mman.h>

#include <cassert>
#include <cstdlib>
#include <functional>

#include "alarms/alarm.h"
#include "base/process.h"
#include "checks/checks.h"
#include "devices/kubelet/messages.h"
#include "document/json.h"
#include "document/yaml.h"
#include "manifest/core/attempts.h"
#include "manifest/core/references.h"
#include "manifest/dra/selector.h"
#include "manifest/nvidia/topology_text.h"
#include "model/money.h"
#include "monitoring/telemetry.h"
#include "net/http_client.h"
#include "nettest/nccl_log.h"
#include "notebooks/form.h"
#include "pipelines/compiled/checks.h"
#include "pipelines/compiled/condition.h"
#include "pipelines/compiled/placeholders.h"
#include "pipelines/compiled/values.h"
#include "runtime/journal.h"
#include "runtime/pod_log.h"
#include "simulation/trace.h"
#include "standalone/environment.h"

namespace berth {
namespace {

template <class T>
void Drop(const T& /*result*/) {}

// What was read, written and read again is the same.
void Yaml(const std::string& text) {
  for (const Value& document : ParseYaml(text).value_or(std::vector<Value>{})) {
    const auto again = ParseYaml(ToYaml(document));
    assert(again && again->size() == 1 && again->front() == document);
  }
}

void Manifests(const std::string& text) {
  Findings findings;
  const Loaded loaded = checks::Load({{"file", text}}, "default", findings);
  checks::CheckManifests(loaded.manifests, {}, findings);
  pipelines::CheckPipelines(loaded, findings);
  alarms::CheckAlarms(loaded, findings);
}

void Values(const std::string& text) {
  Findings findings;
  checks::CheckContext context;
  context.TakeValues({"values", text}, findings);
  checks::CheckManifests({}, std::move(context), findings);
}

void Traces(const std::string& text) {
  Findings findings;
  simulation::ReadTraceNodes({"nodes", text}, findings);
  simulation::ReadTrace({"jobs", text}, simulation::Times::kRequired, findings);
}

void Queries(const std::string& text) {
  if (const auto query = alarms::ParseQuery(text)) Drop(alarms::FormatQuery(*query));
}

void Phrases(const std::string& text) {
  Drop(ParseQuantity(text));
  Drop(ParseSelector(text));
  Drop(ParseDuration(text));
  Drop(ParseTime(text));
  Drop(ParseMoney(text));
  Drop(ParseNumberList(text));
  Drop(ParseLink(text));
  Drop(manifest::ParseCheckpoint(text));
  Drop(FromBase64(text));
  Drop(pipelines::ParsePythonJson(text));
  Drop(ParseUser(text));
  Drop(pipelines::SplitPath(text));
  Drop(net::QueryOf(text));
  assert(net::UnescapeUrl(net::EscapeForUrl(text)) == text);
  const StringMap variables{{"A", "$(A)"}};
  Drop(manifest::ExpandReferences(text, variables));
  assert(manifest::ExpandReferences(manifest::EscapeReferences(text), variables) == text);
}

void KubeletMessages(const std::string& text) {
  Drop(devices::DecodeDeviceRequest(text));
  Drop(devices::DecodePodDevices(text));
  Drop(devices::DecodeAllocatable(text));
}

// A power cut can leave anything in them.
void PodFiles(const std::string& text) {
  Drop(runtime::ParseJournal(text));
  Fd file(memfd_create("log", 0));
  Drop(WriteAll(file.get(), text));
  runtime::LogReader log(std::move(file));
  std::string output;
  while (log.ReadSome([&](const runtime::LogRecord& record) { output += record.data; })) {
  }
  assert(output.size() <= text.size());
}

void Selectors(const std::string& text) {
  const Value selectors = Value::List({Value::Map({{"cel", Value::Map({{"expression", text}})}})});
  const Device device{.id = {"d", "p", "n"},
                      .attributes = {{"d/a", {DeviceAttribute::Type::kString, "A100"}},
                                     {"d/i", {DeviceAttribute::Type::kInt, "7"}},
                                     {"d/v", {DeviceAttribute::Type::kVersion, "1.2.3"}}},
                      .capacity = {{"d/m", {"m", kSaturated}}}};
  Findings findings;
  for (const auto& selector : manifest::SelectorCache().Read(Field(selectors, findings))) {
    Drop(selector->Matches(device));
    Drop(selector->DescribeInputs(device));
  }
}

using Read = std::function<void(const std::string&)>;

const Read& Chosen() {
  static const std::map<std::string, Read> kReaders{
      {"yaml", Yaml},
      {"manifests", Manifests},
      {"values", Values},
      {"traces", Traces},
      {"queries", Queries},
      {"phrases", Phrases},
      {"conditions", [](const std::string& text) { Drop(pipelines::EvaluateCondition(text, {})); }},
      {"selectors", Selectors},
      {"topology", [](const std::string& text) { Drop(manifest::ParseTopology(text)); }},
      {"nccl", [](const std::string& text) { Drop(nettest::ParseNcclLog(text)); }},
      {"dcgm", [](const std::string& text) { Drop(monitoring::ReadDcgm(text)); }},
      {"form", [](const std::string& text) { Drop(notebooks::LoadNotebookForm({"form", text})); }},
      {"pod-files", PodFiles},
      {"protobuf", KubeletMessages}};
  return kReaders.at(std::getenv("BERTH_READER"));
}

}  // namespace
}  // namespace berth

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  berth::Chosen()(std::string(reinterpret_cast<const char*>(data), size));
  return 0;
}
