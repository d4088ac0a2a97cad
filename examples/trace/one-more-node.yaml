# For `berth simulate --what-if`, on top of ../teams.yaml: a fifth server, whose quota belongs to the whole cohort.
apiVersion: berth.dev/v1alpha1
kind: SimulatedNode
metadata: {name: new}
spec: {gpuModel: H100-80GB, gpus: 8, cpu: 128, memory: 1600Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: lab}
spec:
  resourceGroups:
  - coveredResources: [nvidia.com/gpu]
    flavors:
    - name: any
      resources:
      - {name: nvidia.com/gpu, nominalQuota: 8}
