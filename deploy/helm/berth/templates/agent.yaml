{{- if include "berth.hasAgent" . }}
{{- $gpus := include "berth.gpuValues" . | fromYaml }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: berth-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: agent}
  template:
    metadata:
      labels: {{- include "berth.labels" . | nindent 8 }}
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: berth-agent
      priorityClassName: {{ .Values.agent.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      hostPID: true  # To tell which pod a process on a card belongs to, and to run the host's programs.
      containers:
        - name: agent
          image: {{ include "berth.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --node=$(NODE)
            - --namespace={{ .Release.Namespace }}
            - --values-config-map=berth-values
            - --host-root=/host
            {{- if (.Values.monitor).enabled }}
            - --listen=:9400
            {{- end }}
            {{- with ($gpus.hostPaths).driverInstallDir }}
            - {{ printf "--driver-root=%s" . | quote }}
            {{- end }}
            {{- with (($gpus.devicePlugin).mps).root }}
            - {{ printf "--mps-root=%s" . | quote }}
            {{- end }}
            {{- with .Values.agent.healthCheck }}
            - {{ printf "--health-check=%s" . | quote }}
            {{- end }}
            {{- range .Values.agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          ports: [{name: readings, containerPort: 9400}]
          resources: {{ toJson .Values.agent.resources }}
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
          terminationMessagePath: /termination-log  # Not in the host's /dev.
          volumeMounts:
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
            - {name: devices, mountPath: /dev}  # The driver makes more while it runs.
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources}
      volumes:
        - {name: host, hostPath: {path: /}}
        - {name: devices, hostPath: {path: /dev}}
        - {name: plugins, hostPath: {path: /var/lib/kubelet/device-plugins}}  # It is there whatever the kubelet's folder.
        - {name: pod-resources, hostPath: {path: {{ printf "%s/pod-resources" .Values.agent.kubeletDir | quote }}}}
{{- end }}
