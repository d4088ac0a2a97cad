{{- if and (ne (toString (.Values.networkPolicy).enabled) "false") (not .Values.webhook.url) }}
{{- $notTenants := dict "matchExpressions" (list (dict "key" "berth.dev/managed" "operator" "NotIn" "values" (list "true"))) }}
{{- $scrapers := (.Values.networkPolicy).scrapers | default (list (dict "namespaceSelector" $notTenants)) }}
{{- $monitor := list (dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "berth" "app.kubernetes.io/component" "monitor"))) }}
# No policy can name the API server, so the ports that it calls are open. They check a token before they name a workload.
{{- range $component, $ingress := dict
      "controller" (list (dict "ports" (list (dict "port" "https"))) (dict "ports" (list (dict "port" "metrics")) "from" $scrapers))
      "monitor" (list (dict "ports" (list (dict "port" "api"))) (dict "ports" (list (dict "port" "metrics")) "from" $scrapers))
      "agent" (list (dict "ports" (list (dict "port" "readings")) "from" $monitor)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: berth-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: {{ $component }}}
  policyTypes: [Ingress]
  ingress: {{- toYaml $ingress | nindent 4 }}
{{- end }}
{{- end }}
