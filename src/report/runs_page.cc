#include "report/runs_page.h"

#include <algorithm>
#include <functional>

#include "report/chart.h"
#include "report/runs.h"

namespace berth::report {
namespace {

// The colours of the series can be told apart with any common colour blindness.
constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5c6675; --rule: #dde2e9; --paper: #fff; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --faint: #9aa5b4; --rule: #333c49; --paper: #14181f; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1180px;
       margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin-bottom: 0; } h2 { font-size: 1.15rem; margin-top: 2.2rem; }
p, figcaption small { color: var(--faint); } p.refusal { border-left: 3px solid #d55e00; padding-left: .7rem; }
.table { overflow-x: auto; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .9rem; text-align: right; border-bottom: 1px solid var(--rule); white-space: pre; }
th:first-child, td:first-child { text-align: left; padding-left: 0; } th { color: var(--faint); font-size: .8rem; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(460px, 100%), 1fr)); gap: 1.5rem 2.5rem;
          margin: 1rem 0; }
figure { margin: 0; } figcaption { font-weight: 600; } figcaption small { display: block; font-weight: 400; }
.legend { position: sticky; top: 0; background: var(--paper); padding: .5rem 0; }
.legend span { margin-right: 1.2rem; white-space: nowrap; }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .4em; background: var(--colour); }
svg text { fill: var(--faint); font-size: 12px; } .grid { stroke: var(--rule); } rect { fill: var(--colour); }
polyline { fill: none; stroke: var(--colour); stroke-width: 1.6; stroke-linejoin: round; }
.s0 { --colour: #2b83c9; } .s1 { --colour: #e69f00; } .s2 { --colour: #009e73; }
.s3 { --colour: #cc79a7; } .s4 { --colour: #d55e00; } .s5 { --colour: #8a93a1; }
)";

std::string Table(const std::vector<Strings>& rows) {
  std::string html = "<div class=\"table\"><table>";
  for (const Strings& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == &rows.front() ? "th" : "td", EscapeHtml(cell));
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string ChartWithCaption(std::string_view title, std::string_view note, const std::string& svg) {
  return fmt::format("<figure><figcaption>{}<small>{}</small></figcaption>{}</figure>\n", title, note, svg);
}

std::string Charts(const std::string& figures) { return "<div class=\"charts\">\n" + figures + "</div>\n"; }

std::string Lines(const std::vector<Value>& runs, const char* plot, std::string_view x_axis, std::string_view y_axis) {
  std::vector<ChartSeries> series;
  for (const Value& run : runs) {
    ChartSeries& line = series.emplace_back(run["name"].text());
    for (const Value& point : run["plots"][plot].items())
      line.points.emplace_back(NumberIn(point.items()[0]), NumberIn(point.items()[1]));
  }
  return LineChart(series, x_axis, y_axis);
}

std::string Groups(const std::vector<Value>& runs, const char* list) {
  const std::vector<Strings> table = TabulateGroups(runs, list);
  Strings labels;
  for (size_t i = 1; i < table.size(); ++i) {
    if (!Contains(labels, table[i].front())) labels.push_back(table[i].front());
  }
  const auto bars = [&](std::string_view axis, const std::function<const Value&(const Value&)>& measure) {
    std::vector<ChartSeries> series;
    for (const Value& run : runs) {
      ChartSeries& each = series.emplace_back(run["name"].text());
      for (const Value& group : run[list].items()) {
        const auto label = std::ranges::find(labels, LabelOfGroup(group));
        if (label != labels.end()) each.points.emplace_back(label - labels.begin(), NumberIn(measure(group)));
      }
    }
    return BarChart(series, labels, axis);
  };
  std::string figures =
      ChartWithCaption("Mean wait", "",
                       bars(kTimeAxis, [](const Value& of) -> const Value& { return of["waitSeconds"]["mean"]; })) +
      ChartWithCaption("Longest wait", "",
                       bars(kTimeAxis, [](const Value& of) -> const Value& { return of["waitSeconds"]["longest"]; }));
  if (std::ranges::any_of(runs, [](const Value& run) { return run["evictions"].AsInt() > 0; }))
    figures += ChartWithCaption("Evictions", "",
                                bars("times evicted", [](const Value& of) -> const Value& { return of["evictions"]; }));
  return Charts(figures) + Table(table);
}

std::string Plots(const std::vector<Value>& runs) {
  if (IsFill(runs.front())) {
    constexpr std::string_view kOffered = "GPUs offered, % of the fleet";
    return Charts(
        ChartWithCaption("GPUs allocated", "Each job is offered once, and none leaves.",
                         Lines(runs, "allocated", kOffered, "% of the fleet")) +
        ChartWithCaption("GPUs turned away", "Lower is better.", Lines(runs, "refused", kOffered, "% of the fleet")));
  }
  std::string html = Charts(ChartWithCaption("GPUs allocated", "From the first arrival until the last job has ended.",
                                             Lines(runs, "allocated", kTimeAxis, "%")) +
                            ChartWithCaption("Jobs waiting", "As a mean over each stretch of time.",
                                             Lines(runs, "waiting", kTimeAxis, "jobs")) +
                            ChartWithCaption("Waits", "The wait that a given part of the jobs kept under, up to 99%.",
                                             Lines(runs, "waits", "% of jobs", kTimeAxis))) +
                     "<h2>By size</h2>\n" + Groups(runs, "sizes");
  if (runs.front()["teams"].items().size() > 1) html += "<h2>By team</h2>\n" + Groups(runs, "teams");
  return html;
}

}  // namespace

std::string FormatRunsPage(const std::vector<Value>& runs, std::string_view trace) {
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"><title>berth: {0}</title>"
      "<style>{1}</style></head><body>\n<h1>{0}</h1><p>Simulated by berth's own engine. No job was run.</p>\n",
      EscapeHtml(trace), kStyle);
  html += Table(TabulateRuns(runs));
  for (const std::string& line : DescribeRefusals(runs)) html += "<p class=\"refusal\">" + EscapeHtml(line) + "</p>\n";
  html += "<div class=\"legend\">";
  for (size_t i = 0; i < runs.size(); ++i)
    html += fmt::format("<span><i class=\"s{}\"></i>{}</span> ", i % kColours, EscapeHtml(runs[i]["name"].text()));
  return html + "</div>\n" + Plots(runs) + "</body></html>\n";
}

}  // namespace berth::report
