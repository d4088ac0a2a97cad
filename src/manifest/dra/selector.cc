#include "manifest/dra/selector.h"

#include <algorithm>
#include <mutex>

#include "cel/program.h"

namespace berth::manifest {
namespace {

constexpr size_t kMaxExpressionKibibytes = 10;
constexpr size_t kMaxSelectors = 32;
// Over all kinds of device. Otherwise one costly selector that reads `uuid` could hold up all scheduling for minutes.
constexpr std::int64_t kFirstSteps = 2'000'000;
constexpr std::int64_t kStepsOfKind = 2'000;

cel::Value ToCel(const DeviceAttribute& attribute) {
  using enum DeviceAttribute::Type;
  if (attribute.type == kInt) return {ParseInt(attribute.text).value_or(0)};
  if (attribute.type == kBool) return {attribute.text == "true"};
  if (attribute.type == kVersion) return {cel::ParseSemver(attribute.text).value_or(cel::Semver{})};
  return {attribute.text};
}

cel::Value ToCel(const DeviceCapacity& capacity) { return {cel::Quantity{capacity.amount}}; }

template <class Members>
cel::Value ByDomain(const Members& members) {
  std::map<std::string, cel::Map> domains;
  for (const auto& [key, member] : members)
    domains[key.substr(0, key.find('/'))].members[key.substr(key.find('/') + 1)] = ToCel(member);
  cel::Map all{.defaults_to_empty = true};
  for (auto& [domain, map] : domains) all.members[domain] = cel::Value::Of(std::move(map));
  return cel::Value::Of(std::move(all));
}

class CelSelector final : public DeviceSelector {
 public:
  CelSelector(std::string expression, cel::Program program)
      : expression_(std::move(expression)), program_(std::move(program)) {
    for (const Strings& path : program_.paths()) {
      const Part part{path.size() < 2 ? "" : path[1] + "/" + (path.size() < 3 ? "" : path[2]), path.size() > 2};
      if (path.empty() || path[0] == "attributes") attributes_.push_back(part);
      if (path.empty() || path[0] == "capacity") capacities_.push_back(part);
    }
  }

  [[nodiscard]] const std::string& expression() const override { return expression_; }

  [[nodiscard]] Result<bool> Matches(const Device& device) const override {
    constexpr size_t kMaxKindsKept = 100'000;
    std::string kind = device.id.driver + (device.is_shared ? "+" : "-");
    ForEach(device.attributes, attributes_, [&](const std::string& key, const DeviceAttribute& attribute) {
      kind.append(key).append(1, static_cast<char>(attribute.type)).append(attribute.text).append(1, '\0');
    });
    ForEach(device.capacity, capacities_, [&](const std::string& key, const DeviceCapacity& capacity) {
      kind.append(key).append("=").append(std::to_string(capacity.amount)).append(1, '\0');
    });
    const std::scoped_lock lock(mutex_);
    if (results_.size() > kMaxKindsKept) results_.clear();
    const auto [result, is_new] = results_.try_emplace(std::move(kind));
    if (is_new) result->second = Evaluate(device);
    return result->second;
  }

  [[nodiscard]] std::string DescribeInputs(const Device& device) const override {
    constexpr size_t kMaxShown = 3;
    Strings values;
    const auto name_of = [](const std::string& key) { return key.substr(key.find('/') + 1); };
    ForEach(device.attributes, attributes_, [&](const std::string& key, const DeviceAttribute& attribute) {
      const bool is_text = attribute.type == DeviceAttribute::Type::kString;
      values.push_back(name_of(key) + " " + (is_text ? Quoted(attribute.text) : attribute.text));
    });
    ForEach(device.capacity, capacities_, [&](const std::string& key, const DeviceCapacity& capacity) {
      const std::string exact = FormatCapacity(capacity.amount);
      const std::int64_t hundredths = capacity.amount / (kMilli / 100) >> 30;
      const std::string in_gibibytes = fmt::format(" ({}.{:02}Gi)", hundredths / 100, hundredths % 100);
      values.push_back(name_of(key) + " " + exact + (exact.ends_with("Mi") && hundredths > 100 ? in_gibibytes : ""));
    });
    values.resize(std::min(values.size(), kMaxShown));
    return Join(values, " and ");
  }

 private:
  // One attribute or capacity; or all whose names begin so.
  struct Part {
    std::string key;
    bool is_exact = false;
  };

  template <class Members, class Visit>
  static void ForEach(const Members& members, const std::vector<Part>& parts, const Visit& visit) {
    for (const auto& [key, is_exact] : parts) {
      for (auto each = members.lower_bound(key);
           each != members.end() && (is_exact ? each->first == key : each->first.starts_with(key)); ++each)
        visit(each->first, each->second);
    }
  }

  [[nodiscard]] Result<bool> Evaluate(const Device& device) const {
    if (steps_left_ < 0)
      return Fail("it takes over {} steps for each kind of device, which is the limit", kStepsOfKind);
    const cel::Value input = cel::Value::Of(cel::Map{{{"driver", {device.id.driver}},
                                                      {"allowMultipleAllocations", {device.is_shared}},
                                                      {"attributes", ByDomain(device.attributes)},
                                                      {"capacity", ByDomain(device.capacity)}}});
    cel::Budget budget;
    const auto result = program_.Test(input, budget);
    steps_left_ += kStepsOfKind - static_cast<std::int64_t>(budget.spent());
    if (!result && result.error().code == ErrorCode::kNotFound)
      return Fail("{}; test for it with has(), or use orValue()", result.error().message);
    return BERTH_TRY(result).value_or(false);
  }

  std::string expression_;
  cel::Program program_;
  std::vector<Part> attributes_;
  std::vector<Part> capacities_;
  mutable std::mutex mutex_;
  mutable std::int64_t steps_left_ = kFirstSteps;
  mutable std::map<std::string, Result<bool>> results_;
};

}  // namespace

std::vector<std::shared_ptr<const DeviceSelector>> SelectorCache::Read(const Field& selectors) {
  std::vector<std::shared_ptr<const DeviceSelector>> all;
  if (compiled_.size() > 2 * kept_ + 100) {
    std::erase_if(compiled_, [](const auto& entry) { return entry.second.use_count() == 1; });
    kept_ = compiled_.size();
  }
  for (const Field& selector : selectors.ItemsUpTo(kMaxSelectors)) {
    const Field expression = selector["cel"].Required()["expression"].Required();
    const std::string text = expression.Text();
    if (!compiled_.contains(text)) {
      auto program = text.size() > kMaxExpressionKibibytes << 10
                         ? Fail("it is over {} KiB long, which is the limit", kMaxExpressionKibibytes)
                         : cel::Program::Compile(text, "device");
      if (!program) {
        expression.Error(fmt::format("selector {}: {}", Quoted(Join(Words(text), " ")), program.error().message));
        continue;
      }
      compiled_[text] = std::make_shared<const CelSelector>(text, std::move(*program));
    }
    all.push_back(compiled_.at(text));
  }
  return all;
}

}  // namespace berth::manifest
