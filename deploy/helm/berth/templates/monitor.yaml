{{- if and (.Values.monitor).enabled (not .Values.webhook.url) }}
{{- $monitor := .Values.monitor }}
{{- $auto := or $monitor.storageClass (not (include "berth.seesCluster" .)) (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "berth-monitor") }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $default := eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true" }}
{{- if and $default (ne .provisioner "kubernetes.io/no-provisioner") }}{{ $auto = true }}{{ end }}
{{- end }}
{{- $persistent := or (eq (toString $monitor.persistent) "true") (and (eq (toString $monitor.persistent) "auto") $auto) }}
{{- if $persistent }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: berth-monitor
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $monitor.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ $monitor.size | default "2Gi" | quote }}}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: berth-monitor
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: berth, app.kubernetes.io/component: monitor}
  ports: [{name: api, port: 9401}, {name: metrics, port: 9400}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-monitor
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}  # Two would send each message twice.
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: monitor}
  template:
    metadata:
      labels: {{- include "berth.labels" . | nindent 8 }}
        app.kubernetes.io/component: monitor
      annotations: {{- include "berth.scraped" . | nindent 8 }}
    spec:
      volumes:
        - {name: history, {{ if $persistent }}persistentVolumeClaim: {claimName: berth-monitor}{{ else }}emptyDir: {}{{ end }}}
        - {name: token, projected: {sources: [{serviceAccountToken: {audience: berth-agent, path: token}}]}}
        {{- with $monitor.secret }}
        - {name: alarms, secret: {secretName: {{ quote . }}}}
        {{- end }}
      serviceAccountName: berth-monitor
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: monitor
          image: {{ include "berth.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - monitor
            - --namespace={{ .Release.Namespace }}
            - --history=/var/lib/berth/history
            - --agent-token=/var/run/berth/token
            {{- if $monitor.openMetrics }}
            - --open-metrics
            {{- end }}
            {{- range $monitor.extraArgs }}
            - {{ quote . }}
            {{- end }}
          volumeMounts:
            - {name: history, mountPath: /var/lib/berth}
            - {name: token, mountPath: /var/run/berth}
            {{- if $monitor.secret }}
            - {name: alarms, mountPath: /etc/berth/alarms}
            {{- end }}
          ports: [{name: api, containerPort: 9401}, {name: metrics, containerPort: 9400}]
          readinessProbe:
            httpGet: {port: api, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {port: api, path: /healthz}
            periodSeconds: 20
            timeoutSeconds: 10
          resources: {{ toJson $monitor.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
