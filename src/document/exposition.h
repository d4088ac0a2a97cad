// Prometheus' text format for metrics.
#pragma once

#include <functional>

#include "document/value.h"

namespace berth::inline document {

using MetricLabels = std::vector<std::pair<std::string_view, std::string>>;

// Samples may be added in any order; it gathers them by metric.
class Exposition {
 public:
  struct Family {
    const char* name;
    const char* help;
    const char* type = "gauge";
  };

  // Leaves out a value that is NaN, and labels that are empty. `suffix` is for the parts of a histogram.
  void Add(const Family& family, const MetricLabels& labels, double value, std::string_view suffix = "");
  [[nodiscard]] std::string Text() const;

 private:
  std::map<std::string_view, std::string> families_;
};

inline constexpr const char* kExpositionType = "text/plain; version=0.0.4; charset=utf-8";

// Passes over comments, and lines that it cannot read.
void ReadExposition(std::string_view text,
                    const std::function<void(std::string_view name, StringMap labels, double value)>& visit);

}  // namespace berth::inline document
