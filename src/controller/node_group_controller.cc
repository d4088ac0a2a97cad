#include "controller/node_group_controller.h"

#include "base/log.h"
#include "kube/resources.h"

namespace berth::controller {

NodeGroupController::NodeGroupController(kube::Api& api, scheduler::Scheduler& scheduler, const Options& options)
    : api_(api),
      scheduler_(scheduler),
      enabled_(options.enabled),
      work_queue_(api.session(), options.ns),
      loop_(scheduler, work_queue_, {.poll = options.poll, .log = [](bool is_trouble, const std::string& text) {
                                       if (is_trouble) {
                                         LogWarning(text);
                                       } else {
                                         LogInfo(text);
                                       }
                                     }}) {}

bool NodeGroupController::Step(Duration time_left) {
  work_queue_.AllowWritesFor(time_left);
  if (enabled_ && !scheduler_.inventory().owner.empty()) loop_.Step(SystemClock().Now());
  if (Uptime() >= next_report_) Report();
  return loop_.TakeChanged();
}

void NodeGroupController::Report() {
  next_report_ = Uptime() + Seconds(1);
  const scheduler::Inventory& inventory = scheduler_.inventory();
  std::erase_if(shown_, [&](const auto& entry) { return !inventory.groups().contains(entry.first); });
  for (const auto& [name, group] : inventory.groups()) {
    const std::pair current(group, inventory.StatusOf(name));
    if (std::exchange(shown_[name], current) == current) continue;
    api_.Send(kube::Patching(kube::PathOf(ObjectKey{"NodeGroup", "", name}, "status"),
                             Value::Map({{"status", current.second}})),
              [this, key = name](const kube::ApiReply& reply) {
                if (!reply.ok()) shown_.erase(key);
              });
  }
}

}  // namespace berth::controller
