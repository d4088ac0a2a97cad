// MIG geometry and the engine's cuts, against an exhaustive search that shares no code with them.
#include <set>

#include "engine/placement/node_finder.h"
#include "model/gpu_config.h"
#include "unit/scenario.h"

namespace berth::testing {
namespace {

using Place = std::pair<const MigProfile*, int>;
using Layout = std::vector<Place>;

bool IsLegal(const Layout& layout) {
  std::array<bool, 8> taken{};
  for (const auto& [profile, start] : layout) {
    int alike = 0;
    for (const Place& other : layout) alike += other.first == profile ? 1 : 0;
    if (alike > profile->most || std::count(profile->starts.begin(), profile->starts.end(), start) == 0) return false;
    for (int slice = start; slice < start + profile->size; ++slice) {
      if (std::exchange(taken.at(slice), true)) return false;
    }
  }
  return true;
}

Layout With(Layout layout, Place place) {
  layout.push_back(place);
  return layout;
}

std::vector<Place> FreePlaces(const MigGeometry& geometry, const Layout& layout) {
  std::vector<Place> places;
  for (const MigProfile& profile : geometry.profiles()) {
    for (const int start : profile.starts) {
      if (IsLegal(With(layout, {&profile, start}))) places.emplace_back(&profile, start);
    }
  }
  return places;
}

std::vector<Layout> AllLayouts(const MigGeometry& geometry) {
  std::vector<Layout> layouts{{}};
  for (size_t i = 0; i < layouts.size(); ++i) {
    for (const Place& place : FreePlaces(geometry, layouts[i])) {
      if (layouts[i].empty() || layouts[i].back() < place) layouts.push_back(With(layouts[i], place));
    }
  }
  return layouts;
}

MigCounts CountsOf(const Layout& layout) {
  MigCounts counts;
  for (const auto& [profile, start] : layout) ++counts[profile->name];
  return counts;
}

Layout LayoutOf(const MigGeometry& geometry, const MigLayout& instances) {
  Layout layout;
  for (const MigInstance& instance : instances) layout.emplace_back(geometry.Find(instance.profile), instance.start);
  return layout;
}

size_t CountShared(const Layout& a, const Layout& b) {
  return std::ranges::count_if(a, [&](const Place& place) { return std::ranges::count(b, place) > 0; });
}

class EveryModel : public ::testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  MigGeometry geometry = UsualGeometry(*FindGpuModel(GetParam().first));
  std::vector<Layout> layouts = AllLayouts(geometry);
};

TEST_P(EveryModel, HasNvidiasProfiles) { EXPECT_EQ(Join(geometry.names(), " "), GetParam().second); }

TEST_P(EveryModel, ArrangesExactlyTheCountsThatHaveALegalLayout) {
  std::set<MigCounts> legal;
  for (const Layout& layout : layouts) legal.insert(CountsOf(layout));
  // What is illegal stays so with more, so one instance beyond each legal set covers the border.
  for (const MigCounts& counts : legal) {
    const Layout arranged = LayoutOf(geometry, geometry.Arrange(counts).value());
    EXPECT_TRUE(IsLegal(arranged) && CountsOf(arranged) == counts);
    for (const std::string& name : geometry.names()) {
      MigCounts more = counts;
      ++more[name];
      EXPECT_EQ(geometry.Arrange(more).has_value(), legal.contains(more));
    }
  }
}

TEST_P(EveryModel, KeepsAsManyInstancesAsAnyLayoutCould) {
  std::map<MigCounts, std::vector<const Layout*>> by_counts;
  for (const Layout& layout : layouts) by_counts[CountsOf(layout)].push_back(&layout);
  for (size_t i = 0; i < layouts.size(); i += 1 + layouts.size() / 20) {
    MigLayout present;
    for (const auto& [profile, start] : layouts[i]) present.push_back({profile->name, start});
    for (const auto& [counts, options] : by_counts) {
      size_t most = 0;
      for (const Layout* option : options) most = std::max(most, CountShared(*option, layouts[i]));
      ASSERT_EQ(CountShared(LayoutOf(geometry, geometry.Arrange(counts, present).value()), layouts[i]), most);
    }
  }
}

TEST_P(EveryModel, CutsBesideEveryLayoutWhereMostPlacementsStayFree) {
  const Node node = Shared(Server("a", 1, GetParam().first), {}, {{kDynamicMigLabel, "dynamic"}});
  for (const Layout& layout : layouts) {
    engine::Placer placer(Packing::kFirstFit);
    placer.fleet.Set(std::make_shared<const Node>(node));
    Allocation held{.node = "a"};
    for (const auto& [profile, start] : layout) held.cards.push_back({0, "a/0", {}, {"", profile->name, start}});
    placer.fleet.Book(placer.fleet.FootprintOf(held), 1);
    std::map<const MigProfile*, std::map<int, size_t>> left;
    for (const Place& place : FreePlaces(geometry, layout))
      left[place.first][place.second] = FreePlaces(geometry, With(layout, place)).size();
    for (const MigProfile& profile : geometry.profiles()) {
      const auto seat = engine::NodeFinder(placer, Job("j").Mig(profile.name).workload().pod_sets[0].demand).Find();
      ASSERT_EQ(seat.has_value(), left.contains(&profile));
      if (!seat) continue;
      const Portion& cut = node.cards[0].parts[seat->parts.at(0).part].portion;
      ASSERT_EQ(cut.profile, profile.name);
      for (const auto& [start, free] : left[&profile]) ASSERT_GE(left[&profile].at(cut.start), free) << profile.name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Mig, EveryModel,
    ::testing::Values(std::pair("A30", "1g.6gb 1g.6gb+me 2g.12gb 2g.12gb+me 4g.24gb"),
                      std::pair("A100-40GB", "1g.5gb 1g.5gb+me 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb"),
                      std::pair("A100-80GB", "1g.10gb 1g.10gb+me 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
                      std::pair("H100-80GB", "1g.10gb 1g.10gb+me 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
                      std::pair("H100-NVL", "1g.12gb 1g.12gb+me 1g.24gb 2g.24gb 3g.47gb 4g.47gb 7g.94gb"),
                      std::pair("H200", "1g.18gb 1g.18gb+me 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb"),
                      std::pair("B200", "1g.23gb 1g.23gb+me 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb"),
                      std::pair("B300", "1g.34gb 1g.34gb+me 1g.67gb 2g.67gb 3g.135gb 4g.135gb 7g.269gb")));

}  // namespace
}  // namespace berth::testing
