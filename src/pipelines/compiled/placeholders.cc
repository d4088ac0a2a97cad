#include "pipelines/compiled/placeholders.h"

#include <algorithm>

#include "document/json.h"
#include "model/queue.h"
#include "pipelines/compiled/pipeline.h"
#include "pipelines/compiled/values.h"

namespace berth::pipelines {
namespace {

// Linux's limit on the length of one argument or environment variable.
constexpr size_t kLongestWord = 128 * size_t{1024} - 1;

bool IsNameLetter(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

// Matches only Kubeflow's prefixes, since other template languages also use "{{$".
bool IsPlaceholder(std::string_view text) {
  return std::ranges::any_of(std::array{"{{$}}", "{{$.inputs", "{{$.outputs", "{{$.pipeline_", "{{$.workspace_"},
                             [&](const char* start) { return text.starts_with(start); });
}

// Whether Kubernetes might interpret the leading $. A $(NAME) written in the pipeline itself is not escaped.
bool NeedsEscape(std::string_view text, bool is_literal) {
  if (text.size() == 1 || text[1] == '$') return true;
  if (text[1] != '(') return false;
  const auto* const end = std::find_if_not(text.begin() + 2, text.end(), IsNameLetter);
  return !is_literal || end == text.end() || *end != ')';
}

void Append(std::string& word, std::string_view text, bool for_pod, bool is_literal) {
  for (; !text.empty(); text.remove_prefix(1))
    word.append(for_pod && text.front() == '$' && NeedsEscape(text, is_literal) ? 2 : 1, text.front());
}

Result<std::string> PartOfArtifacts(const Value& list, const Strings& parts) {
  if (parts.empty()) return ToJson(list);
  const Value artifact = list.items().empty() ? Value() : list.items().front();
  if (parts == Strings{"metadata"}) return ToJson(artifact.is_null() ? Value::Map() : artifact["metadata"]);
  if (parts.size() == 2 && parts[0] == "metadata") return TextOf(artifact["metadata"][parts[1]]);
  if (parts == Strings{"uri"}) return artifact["uri"].text();
  if (parts != Strings{"path"}) return Fail("of an artifact, berth fills in path, uri and metadata");
  const std::string& uri = artifact["uri"].text();
  for (const auto& [scheme, folder] : StringMap{{"gs://", "/gcs/"}, {"s3://", "/s3/"}, {"minio://", "/minio/"}}) {
    if (uri.starts_with(scheme)) return folder + uri.substr(scheme.size());
  }
  return uri;
}

}  // namespace

std::optional<Strings> SplitPath(std::string_view path) {
  Strings parts;
  while (!path.empty()) {
    if (path.starts_with("['") || path.starts_with("[\"")) {
      const size_t end = path.find(std::string{path[1], ']'}, 2);
      if (end == std::string_view::npos) return std::nullopt;
      parts.emplace_back(path.substr(2, end - 2));
      path.remove_prefix(end + 2);
      continue;
    }
    if (!parts.empty() && !path.starts_with('.')) return std::nullopt;
    path.remove_prefix(parts.empty() ? 0 : 1);
    if (parts.emplace_back(path.begin(), std::ranges::find_if_not(path, IsNameLetter)).empty()) return std::nullopt;
    path.remove_prefix(parts.back().size());
  }
  return parts;
}

Filler::Found Filler::LookAtPort(const Strings& parts) const {
  const std::string& name = parts[2];
  const Strings rest(parts.begin() + 3, parts.end());
  const bool is_parameter = parts[1] == "parameters";
  const char* noun = is_parameter ? "parameter" : "artifact";
  if (parts[0] == "outputs") {
    const Value& all = (*executor_input_)["outputs"][parts[1]];
    if (all[name].is_null())
      return Fail("the step has no output {} {}{}", noun, Quoted(name), DidYouMean(name, NamesIn(all)));
    if (!is_parameter) return PartOfArtifacts(all[name]["artifacts"], rest);
    if (rest == Strings{"output_file"}) return all[name]["outputFile"].text();
    return Fail("of an output parameter, berth fills in output_file");
  }
  const Data& all = is_parameter ? inputs_.parameters : inputs_.artifacts;
  const auto found = all.find(name);
  if (found == all.end())
    return Fail("the task has no input {} {}{}", noun, Quoted(name), DidYouMean(name, KeysOf(all)));
  if (is_parameter && !rest.empty()) return Fail("berth fills in a parameter only whole");
  if (is_parameter) return found->second ? std::optional(TextOf(*found->second)) : std::nullopt;
  const std::string text = BERTH_TRY(PartOfArtifacts(found->second ? *found->second : Value(), rest));
  return found->second ? std::optional(text) : std::nullopt;
}

Filler::Found Filler::Look(std::string_view path) const {
  const Strings parts = SplitPath(path.substr(path.starts_with('.') ? 1 : 0)).value_or(Strings{""});
  if ((parts.empty() || parts[0] == "outputs") && executor_input_ == nullptr) return Fail("it is only for a container");
  if (parts.empty()) return ToJson(*executor_input_);
  if (parts.size() == 1 && facts_.contains(parts[0])) return facts_.at(parts[0]);
  if (parts == Strings{"outputs", "output_file"}) return (*executor_input_)["outputs"]["outputFile"].text();
  if (parts.size() > 2 && Contains({"inputs", "outputs"}, parts[0]) && Contains({"parameters", "artifacts"}, parts[1]))
    return LookAtPort(parts);
  return Fail("berth has no such placeholder{}",
              DidYouMean(parts[0], KeysOf(facts_), "; pass the value as a parameter"));
}

std::optional<std::string> Filler::Fill(const Field& field, std::string_view text, bool for_pod) const {
  std::string word;
  bool is_whole = true;
  while (word.size() <= kLongestWord) {
    size_t start = text.find("{{$");
    while (start != std::string_view::npos && !IsPlaceholder(text.substr(start))) start = text.find("{{$", start + 1);
    const size_t end = text.find("}}", start);
    Append(word, text.substr(0, end == std::string_view::npos ? end : start), for_pod, true);
    if (end == std::string_view::npos) break;
    const Found found = Look(text.substr(start + 3, end - start - 3));
    if (!found) field.Error(fmt::format("{}: {}", Quoted(text.substr(start, end + 2 - start)), found.error().message));
    is_whole &= found && found->has_value();
    if (found && *found) Append(word, **found, for_pod, false);
    text.remove_prefix(end + 2);
  }
  if (word.size() > kLongestWord) {
    field.Error("with its values filled in, this is over the limit of 128 KiB; pass large data as an artifact");
  } else if (word.find('\0') != std::string::npos) {
    field.Error("with its values filled in, this holds a NUL byte; pass such data as an artifact");
  } else if (is_whole) {
    return word;
  }
  return std::nullopt;
}

std::optional<std::string> Filler::Text(const Field& field) const {
  return Fill(field,
              field.value().type() == Value::Type::kNumber ? WithWholeNumbers(field.value()).text() : field.Text(),
              false);
}

std::optional<std::string> Filler::Word(const Field& field) const { return Fill(field, field.Text(), true); }

std::optional<Value> Filler::Tree(const Field& field, Value value) const {
  if (value.text().find("{{$") != std::string::npos) return Fill(field, value.text(), false);
  bool is_whole = true;
  for (Value& item : value.items()) {
    auto filled = Tree(field, std::move(item));
    is_whole &= filled.has_value();
    item = std::move(filled).value_or(Value());
  }
  return is_whole ? std::optional(std::move(value)) : std::nullopt;
}

void Filler::AddWords(const Field& field, const Value& item, Strings& words) const {
  if (item.text().starts_with(R"({"Concat")") || item.text().starts_with(R"({"IfPresent")")) {
    if (const auto parsed = ParseJson(item.text())) return AddWords(field, *parsed, words);
  }
  if (item.is_list()) {
    for (const Value& part : item.items()) AddWords(field, part, words);
  } else if (!item["Concat"].is_null()) {
    Strings parts;
    AddWords(field, item["Concat"], parts);
    words.push_back(Join(parts, ""));
  } else if (const Value& choice = item["IfPresent"]; choice.is_map()) {
    const std::string& name = choice["InputName"].text();
    const Data& all = inputs_.artifacts.contains(name) ? inputs_.artifacts : inputs_.parameters;
    if (!all.contains(name)) return field.Error(fmt::format("IfPresent: the task has no input {}", Quoted(name)));
    const Datum& input = all.at(name);
    if (!input || !input->is_null()) AddWords(field, choice["Then"], words);
    if (!input || input->is_null()) AddWords(field, choice["Else"], words);
  } else if (item.is_map()) {
    field.Error("an argument is a text, or a Concat or IfPresent in JSON");
  } else if (!item.is_null()) {
    words.push_back(Fill(field, item.text(), true).value_or(""));
  }
}

Strings Filler::Words(const Field& list) const {
  Strings words;
  for (const Field& item : list.Items()) AddWords(item, item.Text(), words);
  return words;
}

}  // namespace berth::pipelines
