# Scrapes one server. On Kubernetes, scrape the port named `metrics` of berth's pods, with the same two settings
# and `authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}`.
rule_files: [rules.yaml]
scrape_configs:
  - job_name: berth
    scrape_interval: 15s
    static_configs: [{targets: ["localhost:8470"]}]
    honor_labels: true  # `namespace` and `pod` name who holds a card.
    metric_relabel_configs:
      # dcgm-exporter's spelling, which `promtool check metrics` refuses in berth's own output.
      - {source_labels: [model_name], regex: (.+), target_label: modelName}
