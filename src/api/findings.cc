#include "api/findings.h"

#include <algorithm>

#include "base/printable.h"

namespace berth::inline api {

std::string Format(const Finding& finding) {
  return PrintableLine(fmt::format("{}:{}:{}: {}: {}", finding.file, std::max(finding.position.line, 1U),
                                   std::max(finding.position.column, 1U),
                                   finding.level == Level::kError ? "error" : "warning", finding.message));
}

void Findings::Add(Level level, Position position, std::string message) {
  if (level == Level::kError && first_error_.empty()) first_error_ = message;
  errors_reported_ += level == Level::kError ? 1 : 0;
  Finding finding{file_, position, level, std::move(message)};
  if (!seen_.insert(Format(finding)).second) return;
  errors_ += level == Level::kError ? 1 : 0;
  findings_.push_back(std::move(finding));
}

void Findings::Take(const Findings& other, std::optional<Position> within) {
  const std::string file = file_;
  for (const Finding& finding : other.findings_) {
    if (!within) file_ = finding.file;
    const Position at = finding.position;
    Add(finding.level, within ? Position{within->line + at.line, within->column + std::max(at.column, 1U) + 1} : at,
        finding.message);
  }
  file_ = file;
}

std::vector<Finding> Findings::Sorted() const {
  std::map<std::string, size_t> files;
  for (const Finding& finding : findings_) files.emplace(finding.file, files.size());
  std::vector<Finding> sorted = findings_;
  std::ranges::stable_sort(sorted, {}, [&](const Finding& finding) {
    return std::tuple(files.at(finding.file), finding.position.line, finding.position.column);
  });
  return sorted;
}

Strings Findings::Lines() const {
  constexpr size_t kMaxShown = 100;
  std::vector<Finding> sorted = Sorted();
  if (sorted.size() > kMaxShown) std::ranges::stable_sort(sorted, {}, &Finding::level);
  Strings lines;
  for (size_t i = 0; i < std::min(sorted.size(), kMaxShown); ++i) lines.push_back(Format(sorted[i]));
  if (sorted.size() > kMaxShown) lines.push_back(fmt::format("... and {} more", sorted.size() - kMaxShown));
  return lines;
}

}  // namespace berth::inline api
