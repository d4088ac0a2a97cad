// The options of the commands that serve the dashboard, and how a person is led to it.
#pragma once

#include "cli/command.h"
#include "dashboard/dashboard.h"

namespace berth::cli {

inline constexpr CommandOption kListenOption{
    "--listen", "[HOST]:PORT", "Where the dashboard listens (default: localhost, at 8470 or the next free port)"};
inline constexpr CommandOption kUrlOption{
    "--url", "URL", "The dashboard's address in a browser, if not localhost: https://berth.example.com"};
inline constexpr CommandOption kNotebookDomainOption{
    "--notebook-domain", "DOMAIN", "Each notebook gets a name under this (default: the dashboard's own)"};
inline constexpr CommandOption kCertificateOption{"--tls-cert", "FILE",
                                                  "A certificate for the dashboard's name and *.DOMAIN, in PEM"};
inline constexpr CommandOption kKeyOption{"--tls-key", "FILE", "Its key"};
inline constexpr CommandOption kNoBrowserOption{"--no-browser", "", "Only print the link"};

Result<dashboard::DashboardOptions> DashboardOptionsOf(const Arguments& arguments);

// Prints it, and opens it where there is a desktop.
void ShowLink(const Arguments& arguments, const std::string& link);

// Serves the kubeconfig's cluster to its own user until Ctrl-C. `link` gives what to show first.
Status ServeOwnDashboard(const Arguments& arguments, client::KubeBackend& cluster,
                         const std::function<Result<std::string>(dashboard::Dashboard&, dashboard::Connector&,
                                                                 const dashboard::Visitor&)>& link);
// `signals` is from WatchSignals().
void AwaitSignal(const Fd& signals);

}  // namespace berth::cli
