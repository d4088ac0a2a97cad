#include "cli/log_printer.h"

#include "base/printable.h"
#include "cli/cluster_logs.h"
#include "cli/server_logs.h"
#include "client/cluster/kube_backend.h"
#include "workloads/torchrun_job.h"

namespace berth::cli {

std::string LogPrinter::Style::PrefixOf(const Value& pod) const {
  if (!name_pods) return prefix;
  if (const std::string& title = AnnotationOf(pod, kTitleAnnotation); !title.empty())
    return fmt::format("[{}] ", PrintableLine(title));
  if (const std::string& index = AnnotationOf(pod, kSweepIndexAnnotation); !index.empty())
    return fmt::format("[index {}] ", PrintableLine(index));
  return workloads::CountRanks(pod) > 0 ? fmt::format("[rank {}] ", AnnotationOf(pod, kIndexAnnotation))
                                        : fmt::format("[{}] ", KeyOf(pod).name);
}

std::unique_ptr<LogPrinter> LogPrinter::For(const client::Address& address, Style style) {
  if (address.cluster) return std::make_unique<ClusterLogs>(address.cluster->api().session(), std::move(style));
  return std::make_unique<ServerLogs>(address, std::move(style));
}

}  // namespace berth::cli
