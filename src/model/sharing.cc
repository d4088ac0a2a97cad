#include "model/sharing.h"

namespace berth::inline model {

std::string Describe(const Portion& portion) {
  Strings words;
  if (!portion.profile.empty()) words.push_back(fmt::format("{} at {}", portion.profile, portion.start));
  if (portion.replicas > 1) {
    words.push_back(fmt::format("1 of {} {} slots", portion.replicas, portion.mps ? "MPS" : "time"));
  } else if (portion.mps) {
    words.emplace_back("MPS");
  }
  return Join(words, ", ");
}

}  // namespace berth::inline model
