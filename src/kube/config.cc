#include "kube/config.h"

#include <filesystem>

#include "base/file.h"
#include "base/process.h"
#include "document/yaml.h"
#include "model/queue.h"

namespace berth::kube {
namespace {

constexpr std::string_view kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/";

struct Entry {
  Value value;
  std::string file;

  // Paths in a kubeconfig are relative to its own folder.
  [[nodiscard]] std::string Path(const std::string& path) const {
    return path.empty() ? "" : (std::filesystem::absolute(file).parent_path() / path).string();
  }

  [[nodiscard]] Result<std::string> Data(const std::string& key) const {
    if (const auto data = FromBase64(value[key + "-data"].text())) return *data;
    return Fail("{}: {}-data is not base64", file, key);
  }
};

struct Merged {
  std::string current;
  std::map<std::string, std::map<std::string, Entry>> lists;  // "cluster", "user" and "context", each by name.

  Status Add(const std::string& file) {
    const auto documents = ParseYaml(BERTH_TRY(ReadFile(file)));
    if (!documents) {
      const auto& [position, message, is_malformed] = documents.error();
      return Fail("{}:{}:{}: {}", file, position.line, position.column, message);
    }
    if (documents->empty()) return {};
    const Value& root = documents->front();
    if (current.empty()) current = root["current-context"].text();
    for (const std::string kind : {"cluster", "user", "context"}) {
      for (const Value& item : root[kind + "s"].items()) lists[kind].try_emplace(item["name"].text(), item[kind], file);
    }
    return {};
  }

  Result<Entry> Find(const std::string& kind, const std::string& name) {
    const auto& entries = lists[kind];
    if (const auto found = entries.find(name); found != entries.end()) return found->second;
    const Strings names = KeysOf(entries);
    return Fail("the kubeconfig has no {} {}{}", kind, Quoted(name),
                DidYouMean(name, names, names.empty() ? "" : "; it has " + Join(names, ", ")));
  }
};

Status ReadCluster(const Entry& cluster, KubeConfig& config) {
  const Value& value = cluster.value;
  config.server = value["server"].text();
  if (config.server.empty()) return Fail("{}: the cluster has no server", cluster.file);
  if (config.server.find("://") == std::string::npos) config.server.insert(0, "https://");
  if (config.server.ends_with('/')) config.server.pop_back();
  net::Transport& transport = config.transport;
  transport = {.authority = BERTH_TRY(cluster.Data("certificate-authority")),
               .insecure = value["insecure-skip-tls-verify"].IsTrue(),
               .proxy = value["proxy-url"].text()};
  if (const std::string& file = value["certificate-authority"].text(); transport.authority.empty() && !file.empty())
    transport.authority = BERTH_TRY(ReadFile(cluster.Path(file)));
  if (const std::string& name = value["tls-server-name"].text(); !name.empty()) {
    const size_t start = config.server.find("://") + 3;
    transport.address = config.server.substr(start, config.server.find('/', start) - start);
    config.server.replace(start, transport.address.size(), name);
    if (transport.address.find(':', transport.address.rfind(']') + 1) == std::string::npos) transport.address += ":443";
  }
  return {};
}

ExecPlugin ReadPlugin(const Entry& user, const Entry& cluster, const net::Transport& transport) {
  const Value& exec = user.value["exec"];
  const std::string& program = exec["command"].text();
  ExecPlugin plugin{.command = exec["args"].AsStrings(),
                    .api_version = exec["apiVersion"].text(),
                    .install_hint = exec["installHint"].text(),
                    .may_ask = exec["interactiveMode"].text() != "Never"};
  plugin.command.insert(plugin.command.begin(), program.find('/') == std::string::npos ? program : user.Path(program));
  for (const Value& variable : exec["env"].items())
    plugin.environment.push_back(variable["name"].text() + "=" + variable["value"].text());
  if (!exec["provideClusterInfo"].IsTrue()) return plugin;
  plugin.cluster = cluster.value;
  for (const char* key : {"certificate-authority", "extensions"}) plugin.cluster.Erase(key);
  plugin.cluster.At("certificate-authority-data") = ToBase64(transport.authority);
  for (const Value& extension : cluster.value["extensions"].items()) {
    if (extension["name"].text() == "client.authentication.k8s.io/exec")
      plugin.cluster.At("config") = extension["extension"];
  }
  return plugin;
}

Status ReadUser(const Entry& user, const Entry& cluster, KubeConfig& config) {
  const Value& value = user.value;
  config.transport.certificate = BERTH_TRY(user.Data("client-certificate"));
  config.transport.key = BERTH_TRY(user.Data("client-key"));
  if (config.transport.certificate.empty()) config.certificate_file = user.Path(value["client-certificate"].text());
  if (config.transport.key.empty()) config.key_file = user.Path(value["client-key"].text());
  config.token = value["token"].text();
  config.token_file = user.Path(value["tokenFile"].text());
  if (!value["exec"].is_null()) config.plugin = ReadPlugin(user, cluster, config.transport);
  if (!value["auth-provider"].is_null() || !value["password"].is_null())
    return Fail("{}: berth takes no auth-provider or password; use an exec plugin, a token or a certificate",
                user.file);
  if (!value["as"].text().empty()) config.headers.push_back("Impersonate-User: " + value["as"].text());
  if (!value["as-uid"].text().empty()) config.headers.push_back("Impersonate-Uid: " + value["as-uid"].text());
  for (const Value::Key& key : value["as-user-extra"].keys()) {
    for (const std::string& extra : value["as-user-extra"][key.name].AsStrings())
      config.headers.push_back(fmt::format("Impersonate-Extra-{}: {}", net::EscapeForUrl(key.name), extra));
  }
  for (const std::string& group : value["as-groups"].AsStrings())
    config.headers.push_back("Impersonate-Group: " + group);
  return {};
}

Strings DefaultFiles() {
  Strings files = Split(EnvironmentOr("KUBECONFIG", EnvironmentOr("HOME", "") + "/.kube/config"), ':');
  std::erase_if(files, [](const std::string& file) { return !PathExists(file); });
  return files;
}

Result<KubeConfig> FromInsidePod() {
  const std::string host = EnvironmentOr("KUBERNETES_SERVICE_HOST", "");
  if (host.empty()) return Fail("there is no kubeconfig; name one with --kubeconfig or KUBECONFIG");
  const std::string folder(kServiceAccount);
  const std::string ns = BERTH_TRY(ReadFile(folder + "namespace"));
  const std::string authority = BERTH_TRY(ReadFile(folder + "ca.crt"));
  return KubeConfig{
      .server = fmt::format("https://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]",
                            EnvironmentOr("KUBERNETES_SERVICE_PORT", "443")),
      .ns = std::string(Trim(ns)),
      .transport = {.authority = authority, .direct = true},
      .token_file = folder + "token"};
}

}  // namespace

bool HasKubeConfig() {
  return !EnvironmentOr("KUBECONFIG", "").empty() || !DefaultFiles().empty() ||
         !EnvironmentOr("KUBERNETES_SERVICE_HOST", "").empty();
}

Result<KubeConfig> LoadKubeConfig(const std::string& file, const std::string& context) {
  const Strings files = file.empty() ? DefaultFiles() : Strings{file};
  if (const std::string named = EnvironmentOr("KUBECONFIG", ""); files.empty() && !named.empty())
    return Fail("KUBECONFIG names {}, which does not exist", named);
  if (files.empty()) return FromInsidePod();
  Merged merged;
  for (const std::string& each : files) BERTH_TRY(merged.Add(each));
  if (context.empty() && merged.current.empty())
    return Fail("{} has no current-context; name one with --context", files.front());
  const Value chosen = BERTH_TRY(merged.Find("context", context.empty() ? merged.current : context)).value;
  const Entry cluster = BERTH_TRY(merged.Find("cluster", chosen["cluster"].text()));
  KubeConfig config;
  if (!chosen["namespace"].text().empty()) config.ns = chosen["namespace"].text();
  BERTH_TRY(ReadCluster(cluster, config));
  // Credentials are not sent in the clear.
  if (const std::string& user = chosen["user"].text(); !user.empty() && config.server.starts_with("https://"))
    BERTH_TRY(ReadUser(BERTH_TRY(merged.Find("user", user)), cluster, config));
  return config;
}

}  // namespace berth::kube
