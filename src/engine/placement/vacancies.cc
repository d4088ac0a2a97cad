#include "engine/placement/vacancies.h"

#include <algorithm>

namespace berth::engine {
namespace {

std::int64_t CountByTrying(const NodeFinder& finder, NodeId node, std::int64_t most, NanoGpu budget) {
  Placer& placer = finder.placer();
  const auto book = [&](const Footprint& footprint, int sign) {
    placer.fleet.Book(footprint, sign);
    placer.affinity_index.Book(footprint, sign, 0);
  };
  std::vector<Footprint> booked;
  while (std::ssize(booked) < most) {
    const auto assignment = finder.FindAmong({&node, 1}, budget);
    if (!assignment) break;
    book(booked.emplace_back(finder.FootprintOf(*assignment)), 1);
  }
  for (const Footprint& footprint : booked) book(footprint, -1);
  return std::ssize(booked);
}

}  // namespace

Vacancies FindVacancies(const NodeFinder& finder, std::span<const NodeId> nodes, std::int64_t most, NanoGpu budget) {
  const Reach& reach = finder.reach();
  const NodeIndex& index = finder.placer().index;
  const auto others = finder.affinity_filter();
  Vacancies vacancies;
  std::vector<std::uint64_t> groups;
  for (const NodeId node : nodes) {
    const auto preference = index.PreferenceFor(reach, node);
    if (!preference || (others && !others->Obstacle(node).empty())) continue;
    vacancies.push_back({node, 0, *preference, index.GroupOf(node).room.gpu_milli});
    groups.push_back(index.GroupOf(node).key);
  }
  Lookup<std::uint64_t, std::int64_t> counts;
  for (size_t i = 0; i < vacancies.size(); ++i) {
    Vacancy& vacancy = vacancies[i];
    if (const std::int64_t* known = counts.Find(groups[i])) {
      vacancy.pods = *known;
      continue;
    }
    const auto count = finder.CountFitsOn(vacancy.node);
    counts[groups[i]] = vacancy.pods = count && (*count <= 1 || !finder.conflicts_with_itself())
                                           ? std::min(*count, most)
                                           : CountByTrying(finder, vacancy.node, most, budget);
  }
  std::erase_if(vacancies, [](const Vacancy& vacancy) { return vacancy.pods == 0; });
  return vacancies;
}

std::int64_t CountPods(std::span<const Vacancy> vacancies) {
  std::int64_t pods = 0;
  for (const Vacancy& vacancy : vacancies) pods += vacancy.pods;
  return pods;
}

}  // namespace berth::engine
