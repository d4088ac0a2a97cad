#include "monitoring/telemetry.h"

#include <array>
#include <set>

#include "document/figures.h"

namespace berth::monitoring {
namespace {

constexpr double kMebi = 1 << 20;

struct Gauge {
  double CardReading::* member;
  const char* key;
  Exposition::Family dcgm;
  double unit = 1;  // dcgm-exporter's unit, expressed in berth's unit.
};

constexpr Exposition::Family kUsed{"DCGM_FI_DEV_FB_USED", "Card memory in use, in MiB."};
constexpr Exposition::Family kFree{"DCGM_FI_DEV_FB_FREE", "Card memory that is free, in MiB."};
constexpr Exposition::Family kActive{"DCGM_FI_PROF_GR_ENGINE_ACTIVE",
                                     "Part of the time in which a kernel ran, from 0 to 1."};
constexpr std::array<Gauge, 8> kGauges{{
    {&CardReading::compute, "compute", {"DCGM_FI_DEV_GPU_UTIL", "Percent of the time in which a kernel ran."}},
    {&CardReading::memory, "memory", kUsed, kMebi},
    {&CardReading::memory_busy,
     "memoryBusy",
     {"DCGM_FI_DEV_MEM_COPY_UTIL", "Percent of the time in which memory was read or written."}},
    {&CardReading::watts, "watts", {"DCGM_FI_DEV_POWER_USAGE", "Power drawn, in watts."}},
    {&CardReading::millijoules,
     "millijoules",
     {"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "Energy since the driver was loaded, in mJ."}},
    {&CardReading::celsius, "celsius", {"DCGM_FI_DEV_GPU_TEMP", "Temperature, in degrees Celsius."}},
    {&CardReading::sm_megahertz, "smMegahertz", {"DCGM_FI_DEV_SM_CLOCK", "Clock of the multiprocessors, in MHz."}},
    {&CardReading::memory_megahertz, "memoryMegahertz", {"DCGM_FI_DEV_MEM_CLOCK", "Clock of the memory, in MHz."}},
}};

// A card or a MIG instance, as dcgm-exporter reports it.
struct Device {
  CardReading card;
  double free = NAN;
  double active = NAN;
  std::string profile;
  std::set<std::string> pods;
};

void Note(Device& device, std::string_view name, StringMap& labels, double value) {
  CardReading& card = device.card;
  std::tie(card.uuid, card.model, device.profile) =
      std::tie(labels["UUID"], labels["modelName"], labels["GPU_I_PROFILE"]);
  card.index = static_cast<int>(ParseInt(labels["gpu"]).value_or(0));
  if (!labels["pod"].empty()) device.pods.insert(labels["namespace"] + "/" + labels["pod"]);
  if (name == kFree.name) device.free = value * kMebi;
  if (name == kActive.name) device.active = 100 * value;
  for (const Gauge& gauge : kGauges) {
    if (name == gauge.dcgm.name) card.*gauge.member = value * gauge.unit;
  }
}

}  // namespace

Value WriteReadings(const std::vector<CardReading>& cards) {
  Value list = Value::List();
  for (const CardReading& card : cards) {
    Value entry = Value::Map({{"uuid", card.uuid},
                              {"index", card.index},
                              {"model", card.model},
                              {"busId", card.bus_id},
                              {"device", card.device},
                              {"memoryTotal", Figure(card.memory_total)}});
    for (const Gauge& gauge : kGauges) entry.At(gauge.key) = Figure(card.*gauge.member);
    const auto figures = [](const auto& part) {
      return Value::Map({{"compute", Figure(part.compute)},
                         {"memory", Figure(part.memory)},
                         {"memoryTotal", Figure(part.memory_total)}});
    };
    for (const InstanceReading& instance : card.instances) {
      Value part = figures(instance);
      part.At("profile") = instance.profile;
      part.At("id") = instance.id;
      entry.At("instances").Append(std::move(part));
    }
    for (const PodReading& pod : card.pods) {
      Value part = figures(pod);
      part.At("pod") = pod.pod;
      entry.At("pods").Append(std::move(part));
    }
    list.Append(std::move(entry));
  }
  return list;
}

std::vector<CardReading> ReadReadings(const Value& list) {
  std::vector<CardReading> cards;
  for (const Value& entry : list.items()) {
    CardReading& card =
        cards.emplace_back(CardReading{entry["uuid"].text(), static_cast<int>(entry["index"].AsInt()),
                                       entry["model"].text(), entry["busId"].text(), entry["device"].text()});
    card.memory_total = FigureIn(entry["memoryTotal"]);
    for (const Gauge& gauge : kGauges) card.*gauge.member = FigureIn(entry[gauge.key]);
    for (const Value& part : entry["instances"].items())
      card.instances.push_back({part["profile"].text(), part["id"].text(), FigureIn(part["compute"]),
                                FigureIn(part["memory"]), FigureIn(part["memoryTotal"])});
    for (const Value& part : entry["pods"].items())
      card.pods.push_back(
          {part["pod"].text(), FigureIn(part["compute"]), FigureIn(part["memory"]), FigureIn(part["memoryTotal"])});
  }
  return cards;
}

Value WriteTerminals(const Terminals& terminals) {
  Value pods = Value::Map();
  for (const auto& [uid, activity] : terminals)
    pods.At(uid) = Value::Map({{"busy", activity.is_busy}, {"mark", activity.mark}});
  return pods;
}

Activity TerminalsOfPod(const Value& terminals, const std::string& uid) {
  return {terminals[uid]["busy"].IsTrue(), terminals[uid]["mark"].text()};
}

std::vector<CardReading> ReadDcgm(std::string_view text) {
  constexpr double kBlank = 2'147'483'632;  // DCGM's sentinels for "no value" start here.
  std::map<std::pair<std::string, std::string>, Device> devices;
  ReadExposition(text, [&](std::string_view name, StringMap labels, double value) {
    if (name.starts_with("DCGM_FI_") && !labels["UUID"].empty() && value >= 0 && value < kBlank)
      Note(devices[{labels["UUID"], labels["GPU_I_ID"]}], name, labels, value);
  });
  std::vector<CardReading> cards;
  for (auto& [key, device] : devices) {
    CardReading& own = device.card;
    own.memory_total = own.memory + device.free;
    if (std::isnan(own.compute) || !key.second.empty()) own.compute = device.active;
    if (cards.empty() || cards.back().uuid != own.uuid) {
      CardReading& card = cards.emplace_back(own);
      if (!key.second.empty()) card.compute = card.memory = card.memory_total = NAN;
    }
    if (!key.second.empty())
      cards.back().instances.push_back({device.profile, key.second, own.compute, own.memory, own.memory_total});
    for (const std::string& pod : device.pods)
      cards.back().pods.push_back({pod, own.compute, own.memory, key.second.empty() ? NAN : own.memory_total, true});
  }
  return cards;
}

void WriteDcgm(const CardReading& card, MetricLabels labels, const std::string& holder, Exposition& out) {
  const size_t slash = holder.find('/');
  labels.insert(labels.end(), {{"gpu", std::to_string(card.index)},
                               {"UUID", card.uuid},
                               {"pci_bus_id", card.bus_id},
                               {"device", card.device},
                               {"model_name", card.model},
                               {"namespace", holder.substr(0, slash)},
                               {"pod", holder.substr(slash + 1)}});
  for (const Gauge& gauge : kGauges) {
    // A MIG card's memory is reported only per instance, or a sum would count it twice.
    if (card.instances.empty() || gauge.member != &CardReading::memory)
      out.Add(gauge.dcgm, labels, std::round(1000 * (card.*gauge.member) / gauge.unit) / 1000);
  }
  const auto add = [&](const auto& device, const MetricLabels& own) {
    out.Add(kFree, own, std::round((device.memory_total - device.memory) / kMebi));
    out.Add(kActive, own, device.compute / 100);
  };
  if (card.instances.empty()) add(card, labels);
  for (const InstanceReading& instance : card.instances) {
    MetricLabels own = labels;
    own.insert(own.end(), {{"GPU_I_PROFILE", instance.profile}, {"GPU_I_ID", instance.id}});
    out.Add(kUsed, own, std::round(instance.memory / kMebi));
    add(instance, own);
  }
}

}  // namespace berth::monitoring
