// Prometheus' text format for metrics.
#pragma once

#include <functional>

#include "document/value.h"

namespace berth::inline document {

using MetricLabels = std::vector<std::pair<std::string_view, std::string>>;

// Builds a page of metrics. Samples may be added in any order, and are grouped by metric.
class Exposition {
 public:
  struct Family {
    const char* name;
    const char* help;
    const char* type = "gauge";
  };

  // Adds a sample unless it is NaN, omitting empty labels. `suffix` names a histogram's series, such as "_bucket".
  void Add(const Family& family, const MetricLabels& labels, double value, std::string_view suffix = "");
  [[nodiscard]] std::string Text() const;

 private:
  std::map<std::string_view, std::string> families_;
};

inline constexpr const char* kExpositionType = "text/plain; version=0.0.4; charset=utf-8";

// Calls `visit` for each sample in the text. Skips comments and malformed lines.
void ReadExposition(std::string_view text,
                    const std::function<void(std::string_view name, StringMap labels, double value)>& visit);

}  // namespace berth::inline document
