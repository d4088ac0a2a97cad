#include "api/requests.h"

#include <boost/describe.hpp>
#include <boost/mp11.hpp>
#include <cctype>

namespace berth::inline document {
BOOST_DESCRIBE_STRUCT(Source, (), (name, text))
}  // namespace berth::inline document

namespace berth::inline api {

BOOST_DESCRIBE_STRUCT(ObjectKey, (), (kind, ns, name))
BOOST_DESCRIBE_STRUCT(Selection, (), (kind, ns, names, selector, ignore_missing, server_only, uid))
BOOST_DESCRIBE_STRUCT(CallerContext, (), (folder, environment, umask))
BOOST_DESCRIBE_STRUCT(GetRequest, (), (selection, places))
BOOST_DESCRIBE_STRUCT(JobPageRequest, (), (ns, stage, search, sort, offset, limit))
BOOST_DESCRIBE_STRUCT(PreviewRequest, (), (job, is_from_options))
BOOST_DESCRIBE_STRUCT(ForecastRequest, (), (ns))
BOOST_DESCRIBE_STRUCT(PastRunsRequest, (), (ns, nodes, from_ms))
BOOST_DESCRIBE_STRUCT(FiringAlarmsRequest, (), (ns, job))
BOOST_DESCRIBE_STRUCT(ListWorkspacesRequest, (), (ns))
BOOST_DESCRIBE_STRUCT(AdviseRequest, (), (workload))
BOOST_DESCRIBE_STRUCT(TopRequest, (), (ns, host_use))
BOOST_DESCRIBE_STRUCT(UseRequest, (), (ns, jobs, cards, node, only_ns))
BOOST_DESCRIBE_STRUCT(JobUseRequest, (), (ns, job, uid))
BOOST_DESCRIBE_STRUCT(UsageRequest, (), (ns, by, since, from_ms, until_ms))
BOOST_DESCRIBE_STRUCT(PastJobsRequest, (), (ns, name, user, from_ms, limit))
BOOST_DESCRIBE_STRUCT(HoldRequest, (), (targets))
BOOST_DESCRIBE_STRUCT(SetRequest, (), (targets, time, priority, queue))
BOOST_DESCRIBE_STRUCT(RerunRequest, (), (job, only_failed, dependencies))
BOOST_DESCRIBE_STRUCT(CordonRequest, (), (nodes, cordoned))
BOOST_DESCRIBE_STRUCT(MetricsRequest, (), ())
BOOST_DESCRIBE_STRUCT(ExportHistoryRequest, (), (last))
BOOST_DESCRIBE_STRUCT(ExportClusterRequest, (), ())
BOOST_DESCRIBE_STRUCT(ApplyRequest, (), (ns, files))
BOOST_DESCRIBE_STRUCT(SubmitJobRequest, (), (ns, job, caller, secret, submission, repeated, input, snapshot))
BOOST_DESCRIBE_STRUCT(DeleteRequest, (), (targets, force))
BOOST_DESCRIBE_STRUCT(CancelRequest, (), (targets, interrupt))
BOOST_DESCRIBE_STRUCT(ReleaseRequest, (), (targets))
BOOST_DESCRIBE_STRUCT(ListCheckpointsRequest, (), (ns))
BOOST_DESCRIBE_STRUCT(RemoveCheckpointsRequest, (), (ns, names))
BOOST_DESCRIBE_STRUCT(LabelRequest, (), (targets, set, remove, overwrite))
BOOST_DESCRIBE_STRUCT(SubmitPipelineRequest, (), (ns, run, caller))
BOOST_DESCRIBE_STRUCT(RetryPipelineRequest, (), (ns, name, caller))
BOOST_DESCRIBE_STRUCT(OfferNotebooksRequest, (), (ns, profiles))
BOOST_DESCRIBE_STRUCT(SubmitNotebookRequest, (), (ns, notebook, claims))
BOOST_DESCRIBE_STRUCT(SwitchNotebookRequest, (), (ns, name, stop, path))
BOOST_DESCRIBE_STRUCT(RemoveWorkspaceRequest, (), (ns, claim, owner))
BOOST_DESCRIBE_STRUCT(SubmitModelRequest, (), (ns, object, caller, replaces))
BOOST_DESCRIBE_STRUCT(WatchRequest, (), (key, uid, pods, patience, only_changed_pods))
BOOST_DESCRIBE_STRUCT(LogRequest, (), (ns, name, run))
BOOST_DESCRIBE_STRUCT(ExecRequest, (), (ns, name, container, command, term))
BOOST_DESCRIBE_STRUCT(ReachNotebookRequest, (), (ns, name, uid))
BOOST_DESCRIBE_STRUCT(SignInRequest, (), (ns, name, token, only_url))

namespace {

template <class T>
concept Described = boost::describe::has_describe_members<T>::value;
template <class T>
concept ListOfItems = std::same_as<T, std::vector<typename T::value_type>>;
template <class T>
concept Timespan = std::same_as<T, Duration> || std::same_as<T, std::optional<Duration>>;

// ignore_missing is "ignoreMissing", ns is "namespace", and a duration's key ends in "Ms".
std::string JsonKeyOf(std::string_view field, bool is_duration) {
  std::string key;
  for (std::string word : Split(field == "ns" ? "namespace" : field, '_')) {
    if (!key.empty()) word[0] = static_cast<char>(std::toupper(word[0]));
    key += word;
  }
  return is_duration ? key + "Ms" : key;
}

// Converts to any field, so that the fields of a struct can be counted.
struct AnyField {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <class T, size_t... Index>
constexpr bool HasMoreFieldsThan(std::index_sequence<Index...> /*fields*/) {
  return requires { T{(static_cast<void>(Index), AnyField{})..., AnyField{}}; };
}

// Calls `visit` with the JSON key and the reference of each field.
template <class T>
void ForEachField(T& record, const auto& visit) {
  using Plain = std::remove_const_t<T>;
  using Fields = boost::describe::describe_members<Plain, boost::describe::mod_public>;
  static_assert(!HasMoreFieldsThan<Plain>(std::make_index_sequence<boost::mp11::mp_size<Fields>::value>()),
                "a field is missing from BOOST_DESCRIBE_STRUCT");
  boost::mp11::mp_for_each<Fields>([&](auto member) {
    auto& field = record.*member.pointer;
    using Type = std::remove_cvref_t<decltype(field)>;
    if constexpr (Described<Type>) {
      ForEachField(field, visit);
    } else {
      visit(JsonKeyOf(member.name, Timespan<Type>), field);
    }
  });
}

template <class T>
Value Encode(const T& field) {
  Value json;
  if constexpr (Described<T>) {
    ForEachField(field, [&](const std::string& key, const auto& member) { json.At(key) = Encode(member); });
  } else if constexpr (ListOfItems<T>) {
    for (const auto& item : field) json.Append(Encode(item));
  } else if constexpr (Timespan<T>) {
    if (const std::optional<Duration> span = field) json = span->count();
  } else if constexpr (std::same_as<T, StringMap>) {
    json = Value::Of(field);
  } else {
    json = field;
  }
  return json;
}

// A field that the JSON lacks keeps its default.
template <class T>
void Decode(const Value& json, T& field) {
  if (json.is_null()) return;
  if constexpr (Described<T>) {
    ForEachField(field, [&](const std::string& key, auto& member) { Decode(json[key], member); });
  } else if constexpr (ListOfItems<T>) {
    for (const Value& item : json.items()) Decode(item, field.emplace_back());
  } else if constexpr (Timespan<T>) {
    field = Duration(json.AsInt());
  } else if constexpr (std::same_as<T, StringMap>) {
    field = json.AsStringMap();
  } else if constexpr (std::same_as<T, std::string>) {
    field = json.text();
  } else if constexpr (std::same_as<T, bool>) {
    field = json.IsTrue();
  } else if constexpr (std::integral<T>) {
    field = json.AsInt();
  } else {
    field = json;
  }
}

template <class T>
Value EncodeRequest(const T& request) {
  if constexpr (Described<T>) {
    Value json = Encode(request);
    json.At("op") = T::kOp;
    return json;
  } else {
    return std::visit([](const auto& one) { return EncodeRequest(one); }, request);
  }
}

}  // namespace

Status Selection::CheckUid(const Value& object) const {
  if (uid.empty() || UidOf(object) == uid) return {};
  return Fail(ErrorCode::kConflict, "nothing was done, since {} has been replaced by another of its name",
              KeyOf(object).Title());
}

Value EntryOf(const Value& object) {
  Value entry = Encode(KeyOf(object));
  entry.At("uid") = UidOf(object);
  return entry;
}

ObjectKey KeyIn(const Value& entry) {
  ObjectKey key;
  Decode(entry, key);
  return key;
}

Value WriteRequest(const SocketRequest& request) { return EncodeRequest(request); }

Result<SocketRequest> ReadRequest(const Value& json) {
  using namespace boost::mp11;
  std::optional<SocketRequest> found;
  mp_for_each<mp_append<mp_list<>, Request, mp_pop_front<SocketRequest>>>([&]<class T>(T request) {
    if (json["op"].text() != T::kOp) return;
    Decode(json, request);
    found.emplace(std::move(request));
  });
  if (found) return std::move(*found);
  return Fail("the server does not know the request {}; restart it with this version of berth",
              Quoted(json["op"].text()));
}

Status CheckOverwrite(const LabelRequest& request, const Value& object) {
  for (const auto& [key, value] : request.set) {
    const Value& old = object["metadata"]["labels"][key];
    if (!old.is_null() && old.text() != value && !request.overwrite)
      return Fail("{} already has {}={}; add --overwrite to change it", KeyOf(object).Title(), key, old.text());
  }
  return {};
}

}  // namespace berth::inline api
