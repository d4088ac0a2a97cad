#include "api/agent_exchange.h"

#include "api/allocation.h"

namespace berth::inline api {
namespace {

Value WritePod(const PodOnCards& pod) {
  return Value::Map({{"pod", pod.pod}, {"uid", pod.uid}, {"gpus", WriteHeldCards(pod.cards)}});
}

PodOnCards ReadPodOnCards(const Value& entry) {
  return {entry["pod"].text(), entry["uid"].text(), ReadHeldCards(entry["gpus"])};
}

}  // namespace

Value WriteArrivals(const Arrivals& arrivals) {
  Value list = Value::List();
  for (const auto& [ticket, pod] : arrivals) {
    list.Append(WritePod(pod));
    list.items().back().At("ticket") = ticket;
  }
  return list;
}

Arrivals ReadArrivals(const Value& gpu_node) {
  Arrivals arrivals;
  for (const Value& entry : gpu_node["spec"]["arrivals"].items())
    arrivals[entry["ticket"].text()] = ReadPodOnCards(entry);
  return arrivals;
}

void WriteAgentReport(const AgentReport& report, Value& gpu_node) {
  Value& agent = gpu_node.At("status").At("agent") = Value::Map({{"ready", report.unready.empty()},
                                                                 {"message", report.unready},
                                                                 {"observedGeneration", report.generation},
                                                                 {"answers", Value::Of(report.answers)}});
  if (!report.preparing.empty()) agent.At("preparing") = Value::Of(report.preparing);
  for (const PodOnCards& foreign_pod : report.foreign_pods) agent.At("guests").Append(WritePod(foreign_pod));
  for (const auto& [pod, uid, message, evict] : report.overuses)
    agent.At("overuses").Append(Value::Map({{"pod", pod}, {"uid", uid}, {"message", message}, {"evict", evict}}));
}

std::optional<AgentReport> ReadAgentReport(const Value& gpu_node) {
  const Value& agent = gpu_node["status"]["agent"];
  if (agent.is_null()) return std::nullopt;
  AgentReport report{agent["message"].text(), agent["observedGeneration"].AsInt(), agent["answers"].AsStringMap()};
  if (!agent["ready"].IsTrue() && report.unready.empty()) report.unready = "berth's agent is not ready";
  report.preparing = agent["preparing"].AsStrings();
  for (const Value& foreign_pod : agent["guests"].items()) report.foreign_pods.push_back(ReadPodOnCards(foreign_pod));
  for (const Value& entry : agent["overuses"].items())
    report.overuses.push_back(
        {entry["pod"].text(), entry["uid"].text(), entry["message"].text(), entry["evict"].IsTrue()});
  return report;
}

}  // namespace berth::inline api
