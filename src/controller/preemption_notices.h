// Takes OCI's event that an instance is about to be preempted, as its Notifications service posts it. Any replica can,
// since the notice is stored on the GpuMachine before the reply.
#pragma once

#include "kube/api.h"
#include "net/web_server.h"

namespace berth::controller {

class PreemptionNoticeHandler {
 public:
  // The session must outlive it.
  PreemptionNoticeHandler(kube::Session& session, std::string ns) : api_(session, 2), ns_(std::move(ns)) {}

  void Take(const net::WebRequest& request, const net::WebServer::Respond& respond);

 private:
  void Admit(const net::WebRequest& request, const net::WebServer::Respond& respond);
  void Record(const std::string& instance, const net::WebServer::Respond& respond);

  kube::Api api_;
  std::string ns_;
  std::string password_;
  Duration read_again_at_{};
  std::vector<std::pair<net::WebRequest, net::WebServer::Respond>> waiting_;  // Requests awaiting the password.
};

}  // namespace berth::controller
