#include "report/shapes.h"

#include "report/table.h"

namespace berth::report {

Value DescribeShapes(const std::vector<manifest::MachineShape>& shapes) {
  const auto price = [](const std::optional<Money>& money) {
    return money ? Value::Number(FormatMoney(*money)) : Value();
  };
  Value items = Value::List();
  for (const manifest::MachineShape& shape : shapes) {
    Value regions = Value::Map();
    for (const auto& [region, fabrics] : shape.regions) regions.At(region) = Value::Of(fabrics);
    items.Append(Value::Map({{"cloud", shape.cloud},
                             {"name", shape.name},
                             {"gpuModel", shape.gpu_model},
                             {"gpus", shape.gpus},
                             {"cpu", FormatQuantity(kCpu, shape.milli_cpus)},
                             {"memory", FormatQuantity(kMemory, shape.memory.value)},
                             {"rdma", shape.rdma},
                             {"preemptible", shape.preemptible},
                             {"pricePerHour", price(shape.price)},
                             {"preemptiblePricePerHour", price(shape.preemptible_price)},
                             {"regions", regions}}));
  }
  return Value::Map({{"items", items}});
}

std::string FormatShapes(const std::vector<manifest::MachineShape>& shapes, bool wide, bool headers) {
  const auto price = [](const std::optional<Money>& money) { return money ? FormatMoney(*money) : "?"; };
  std::vector<Strings> rows;
  if (headers) rows.push_back({"CLOUD", "NAME", "GPUS", "CPU", "MEMORY", "RDMA", "$/HOUR", "PREEMPTIBLE", "REGIONS"});
  for (const manifest::MachineShape& shape : shapes) {
    Strings regions;
    for (const auto& [region, fabrics] : shape.regions)
      regions.push_back(wide && shape.rdma && !fabrics.empty() ? fmt::format("{}({})", region, Join(fabrics, ","))
                                                               : region);
    rows.push_back({shape.cloud, shape.name, fmt::format("{}x{}", shape.gpus, shape.gpu_model),
                    FormatAmount(kCpu, shape.milli_cpus), FormatAmount(kMemory, shape.memory.value),
                    shape.rdma ? "yes" : "no", price(shape.price),
                    shape.preemptible ? price(shape.preemptible_price) : "no", Join(regions, ",")});
  }
  return FormatTable(rows);
}

}  // namespace berth::report
