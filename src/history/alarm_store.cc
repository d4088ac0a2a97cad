#include "history/alarm_store.h"

#include <set>

#include "document/json.h"
#include "history/records.h"

namespace berth::history {
namespace {

constexpr std::int64_t kAlarmsApplicationId = 0x62727461;
constexpr const char* kMaxNotifications = "10000";

std::string TimeAsText(Time time) { return std::to_string(time.time_since_epoch().count()); }

constexpr const char* kStatuses =
    "CREATE TABLE standings (alarm TEXT NOT NULL, subject TEXT NOT NULL, body TEXT NOT NULL, "
    "PRIMARY KEY (alarm, subject))";
constexpr const char* kNotificationsTable =
    "CREATE TABLE letters (number INTEGER PRIMARY KEY AUTOINCREMENT, alarm TEXT NOT NULL, destination TEXT NOT NULL, "
    "body TEXT NOT NULL, written INTEGER NOT NULL, tries INTEGER NOT NULL DEFAULT 0, error TEXT NOT NULL DEFAULT '')";

}  // namespace

AlarmStore::AlarmStore(const std::string& path)
    : database_(OpenRecordsOrForget(
          path,
          {kAlarmsApplicationId,
           kAlarmsFormat,
           {kStatuses, kNotificationsTable, "CREATE INDEX letters_by_destination ON letters (destination, number)",
            "CREATE TABLE marks (round INTEGER NOT NULL)", "INSERT INTO marks VALUES (0)"}})) {}

std::vector<Value> AlarmStore::Rows(const std::string& sql) {
  const std::lock_guard lock(mutex_);
  std::vector<Value> rows;
  static_cast<void>(
      database_.Run(sql, {}, [&](std::string_view text) { rows.push_back(ParseJson(text).value_or(Value())); }));
  return rows;
}

std::map<AlarmStore::Key, Value> AlarmStore::Statuses() {
  std::map<Key, Value> statuses;
  for (const Value& row : Rows("SELECT json_object('alarm', alarm, 'subject', subject, 'body', body) FROM standings"))
    statuses[{row["alarm"].text(), row["subject"].text()}] = ParseJson(row["body"].text()).value_or(Value());
  return statuses;
}

Time AlarmStore::LastRound() {
  const std::lock_guard lock(mutex_);
  return Time(Duration(database_.Number("SELECT round FROM marks").value_or(0)));
}

Status AlarmStore::Write(const std::map<Key, Value>& statuses, const std::vector<Notification>& notifications,
                         Time now) {
  const std::lock_guard lock(mutex_);
  return Transact(database_, [&]() -> Status {
    for (const auto& [key, body] : statuses) {
      BERTH_TRY(body.is_null()
                    ? database_.Run("DELETE FROM standings WHERE alarm = ? AND subject = ?", {key.first, key.second})
                    : database_.Run("INSERT OR REPLACE INTO standings VALUES (?, ?, ?)",
                                    {key.first, key.second, ToJson(body)}));
    }
    std::set<std::string> destinations;
    for (const Notification& notification : notifications) {
      destinations.insert(notification.destination);
      BERTH_TRY(database_.Run(
          "INSERT INTO letters (alarm, destination, body, written) VALUES (?, ?, ?, ?)",
          {notification.alarm, notification.destination, notification.body, TimeAsText(notification.written)}));
    }
    for (const std::string& destination : destinations) {
      BERTH_TRY(
          database_.Run("DELETE FROM letters WHERE destination = ?1 AND number <="
                        " (SELECT number FROM letters WHERE destination = ?1 ORDER BY number DESC LIMIT 1 OFFSET ?2)",
                        {destination, kMaxNotifications}));
    }
    return database_.Run("UPDATE marks SET round = ?", {TimeAsText(now)});
  });
}

std::vector<Notification> AlarmStore::NextNotifications() {
  std::vector<Notification> notifications;
  for (const Value& row :
       Rows("SELECT json_object('number', number, 'alarm', alarm, 'to', destination, 'body', body, 'written', written, "
            "'tries', tries)"
            " FROM letters WHERE number IN (SELECT min(number) FROM letters GROUP BY destination)")) {
    notifications.push_back({row["number"].AsInt(), row["alarm"].text(), row["to"].text(), row["body"].text(),
                             Time(Duration(row["written"].AsInt())), row["tries"].AsInt()});
  }
  return notifications;
}

Status AlarmStore::Remove(std::int64_t number) {
  const std::lock_guard lock(mutex_);
  return database_.Run("DELETE FROM letters WHERE number = ?", {std::to_string(number)});
}

void AlarmStore::KeepOnly(const std::string& alarm, const Strings& destinations) {
  const std::lock_guard lock(mutex_);
  static_cast<void>(
      database_.Run("DELETE FROM letters WHERE alarm = ? AND destination NOT IN (SELECT value FROM json_each(?))",
                    {alarm, ToJson(Value::Of(destinations))}));
}

void AlarmStore::NoteFailure(std::int64_t number, const std::string& error) {
  const std::lock_guard lock(mutex_);
  static_cast<void>(database_.Run("UPDATE letters SET tries = tries + 1, error = ? WHERE number = ?",
                                  {error, std::to_string(number)}));
}

std::map<std::string, Value> AlarmStore::Backlog() {
  std::map<std::string, Value> backlog;
  for (const Value& row : Rows(
           "SELECT json_object('alarm', alarm, 'form', json_extract(destination, '$.form'),"
           " 'count', count(*), 'error', max(error)) FROM letters GROUP BY alarm, json_extract(destination, '$.form')"))
    backlog[row["alarm"].text() + " " + row["form"].text()] = row;
  return backlog;
}

}  // namespace berth::history
