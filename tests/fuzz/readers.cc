// libFuzzer's way into each reader of outside text. BERTH_READER names the one to run; see run.py.
#include <sys/mman.h>

#include <cassert>
#include <cstdlib>
#include <functional>

#include "base/http.h"
#include "base/process.h"
#include "control/local/environment.h"
#include "document/json.h"
#include "document/yaml.h"
#include "manifest/attempts.h"
#include "manifest/checks.h"
#include "manifest/nccl_log.h"
#include "manifest/notebook_form.h"
#include "manifest/telemetry.h"
#include "manifest/topology_text.h"
#include "manifest/trace.h"
#include "model/money.h"
#include "node/jobs/journal.h"
#include "node/jobs/pod_log.h"
#include "node/kubelet/wire.h"
#include "pipeline/checks.h"
#include "pipeline/condition.h"
#include "pipeline/placeholders.h"
#include "pipeline/values.h"
#include "query/alarm.h"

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
  const Loaded loaded = Load({{"file", text}}, "default", findings);
  CheckManifests(loaded.manifests, {}, findings);
  CheckPipelines(loaded, findings);
  CheckAlarms(loaded, findings);
}

void Values(const std::string& text) {
  Findings findings;
  Surroundings surroundings;
  surroundings.TakeValues({"values", text}, findings);
  CheckManifests({}, std::move(surroundings), findings);
}

void Traces(const std::string& text) {
  Findings findings;
  ReadTraceNodes({"nodes", text}, findings);
  ReadTrace({"jobs", text}, Times::kRequired, findings);
}

void Queries(const std::string& text) {
  if (const auto query = ParseQuery(text)) Drop(FormatQuery(*query));
}

void Phrases(const std::string& text) {
  Drop(ParseQuantity(text));
  Drop(ParseSelector(text));
  Drop(ParseDuration(text));
  Drop(ParseTime(text));
  Drop(ParseMoney(text));
  Drop(ParseNumberList(text));
  Drop(ParseLink(text));
  Drop(ParseCheckpoint(text));
  Drop(FromBase64(text));
  Drop(ParsePythonJson(text));
  Drop(ParseUser(text));
  Drop(SplitPath(text));
  Drop(QueryOf(text));
  assert(UnescapeUrl(EscapeForUrl(text)) == text);
  const StringMap variables{{"A", "$(A)"}};
  Drop(ExpandReferences(text, variables));
  assert(ExpandReferences(EscapeReferences(text), variables) == text);
}

void KubeletMessages(const std::string& text) {
  Drop(DecodeDeviceRequest(text));
  Drop(DecodePodDevices(text));
  Drop(DecodeAllocatable(text));
}

// A power cut can leave anything in them.
void PodFiles(const std::string& text) {
  Drop(ParseJournal(text));
  Fd file(memfd_create("log", 0));
  Drop(WriteAll(file.get(), text));
  LogReader log(std::move(file));
  std::string output;
  while (log.ReadSome([&](const LogRecord& record) { output += record.data; })) {
  }
  assert(output.size() <= text.size());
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
      {"conditions", [](const std::string& text) { Drop(EvaluateCondition(text, {})); }},
      {"topology", [](const std::string& text) { Drop(ParseTopology(text)); }},
      {"nccl", [](const std::string& text) { Drop(ParseNcclLog(text)); }},
      {"dcgm", [](const std::string& text) { Drop(ReadDcgm(text)); }},
      {"form", [](const std::string& text) { Drop(LoadNotebookForm({"form", text})); }},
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
