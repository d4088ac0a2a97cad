#include "dashboard/use_views.h"

#include "api/usage_period.h"

namespace berth::dashboard {

Result<Value> ViewUse(client::Client& client, const StringMap& query) {
  const Value asked = Value::Of(query);
  return client.Call(
      UseRequest{.ns = asked["namespace"].text(), .jobs = asked["jobs"].IsTrue(), .node = asked["node"].text()});
}

Result<Value> ViewUsage(client::Client& client, const StringMap& query) {
  const Value asked = Value::Of(query);
  UsageRequest request{asked["namespace"].text(), asked["by"].is_null() ? "queue" : asked["by"].text()};
  BERTH_TRY(SetPeriod(request, asked["since"].text(), asked["until"].text(), asked["month"].text()));
  return client.Call(request);
}

Result<Value> ViewUseOfWorkload(client::Client& client, const ObjectKey& key) {
  BERTH_TRY(client.GetOne(key));
  return client.Call(JobUseRequest{key.ns, key.Title()});
}

Result<Value> ViewAlarms(client::Client& client) {
  Value items = Value::List();
  for (const Value& alarm : BERTH_TRY(client.Get({"Alarm"}))) {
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
