# Whoever may view a namespace may see its queues, profiles and usage.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-view
  labels: {{- include "berth.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [get, list, watch]}
  - {apiGroups: [dashboard.opendatahub.io, infrastructure.opendatahub.io], resources: [hardwareprofiles], verbs: [get, list, watch]}
  - {apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [get, list, watch]}
  - {apiGroups: [berth.dev], resources: [usagetokens], verbs: [create]}  # Only ever as a dry run.
---
# Whoever may edit a namespace may use `berth run --nodes N --gpu-link nvlink` there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-edit
  labels: {{- include "berth.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-ask
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  - {apiGroups: [kueue.x-k8s.io], resources: [resourceflavors, topologies, clusterqueues, cohorts, workloadpriorityclasses], verbs: [get, list, watch]}
  - {apiGroups: [dashboard.opendatahub.io, infrastructure.opendatahub.io], resources: [hardwareprofiles], verbs: [get, list]}
  - {apiGroups: [berth.dev], resources: [nodegroups, usagelimits], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [get, list]}
  # It says which namespace berth is in.
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [berth], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-ask
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:berth:https", "http:berth-monitor:api"], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [berth-notebook-form], verbs: [get]}
{{- if .Values.askers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-ask
  labels: {{- include "berth.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-ask}
subjects: {{- toYaml .Values.askers | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-ask
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-ask}
subjects: {{- toYaml .Values.askers | nindent 2 }}
{{- end }}
