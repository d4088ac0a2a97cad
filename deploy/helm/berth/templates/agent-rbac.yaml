{{- if include "berth.hasAgent" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-agent
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [berth.dev], resources: [gpunodes], verbs: [list, watch, create]}
  - {apiGroups: [berth.dev], resources: [gpunodes/status], verbs: [patch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: berth-agent
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: berth-agent}
subjects: [{kind: ServiceAccount, name: berth-agent, namespace: {{ $.Release.Namespace | quote }}}]
{{- end }}
---
# A role cannot say "its own node".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-agent
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
      - {apiGroups: [berth.dev], apiVersions: ["*"], resources: [gpunodes, gpunodes/status], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: by-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:berth-agent'
  validations:
    - expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
      message: an agent writes only for its own node
      reason: Forbidden
    - expression: >-
        request.kind.kind != 'Node' || (object.?spec == oldObject.?spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.labels.all(key, key.startsWith('nvidia.com/') || oldObject.metadata.labels[?key] == object.metadata.labels[?key]) &&
        oldObject.metadata.labels.all(key, key.startsWith('nvidia.com/') || key in object.metadata.labels))
      message: an agent changes only a node's nvidia.com/ labels
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-agent
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  policyName: berth-agent
  validationActions: [Deny]
{{- end }}
