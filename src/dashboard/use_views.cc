#include "dashboard/use_views.h"

#include "client/notebooks.h"

namespace berth::dashboard {

Result<Value> ViewUse(client::Client& client, const StringMap& query) {
  const Value asked = Value::Of(query);
  return client.Call(Value::Map({{"op", "use"},
                                 {"namespace", asked["namespace"].text()},
                                 {"jobs", asked["jobs"].IsTrue()},
                                 {"node", asked["node"].text()}}));
}

Result<Value> ViewUsage(client::Client& client, const StringMap& query) {
  const Value asked = Value::Of(query);
  const Duration since = BERTH_TRY(ParseDuration(asked["since"].is_null() ? "30d" : asked["since"].text()));
  return client.Call(Value::Map({{"op", "usage"},
                                 {"namespace", asked["namespace"].text()},
                                 {"by", asked["by"].is_null() ? "queue" : asked["by"].text()},
                                 {"sinceMs", since.count()}}));
}

Result<Value> ViewUseOfWorkload(client::Client& client, const ObjectKey& key) {
  BERTH_TRY(client::FetchObject(client, key));
  return client.Call(Value::Map({{"op", "jobUse"}, {"namespace", key.ns}, {"job", key.Title()}}));
}

Result<Value> ViewAlarms(client::Client& client) {
  const Value alarms = BERTH_TRY(client.Call(Value::Map({{"op", "get"}, {"kind", "Alarm"}})));
  Value items = Value::List();
  for (const Value& alarm : alarms["items"].items()) {
    const Value& status = alarm["status"];
    items.Append(Value::Map({{"name", KeyOf(alarm).name},
                             {"query", alarm["spec"]["query"].text()},
                             {"state", status["state"].is_null() ? "NoData" : status["state"].text()},
                             {"message", status["message"].text()},
                             {"subjects", Value::List(status["subjects"].items())}}));
  }
  return Value::Map({{"items", items}});
}

}  // namespace berth::dashboard
