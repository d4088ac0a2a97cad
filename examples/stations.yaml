# Two-card workstations under a quota of four cards: two run at once, and a third waits.
#
#   berth apply -f examples/fleet.yaml -f examples/stations.yaml
#   berth run --hardware-profile dual-l40s -- nvidia-smi -L
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: station}
spec:
  nodeLabels: {nvidia.com/gpu.product: NVIDIA-L40S}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: stations}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [nvidia.com/gpu, cpu, memory]
    flavors:
    - name: station
      resources:
      - {name: nvidia.com/gpu, nominalQuota: 4}
      - {name: cpu, nominalQuota: 32}
      - {name: memory, nominalQuota: 256Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: stations}
spec: {clusterQueue: stations}
---
apiVersion: infrastructure.opendatahub.io/v1
kind: HardwareProfile
metadata:
  name: dual-l40s
  annotations:
    opendatahub.io/display-name: Two L40S cards on one socket
    berth.dev/gpu-link: numa
spec:
  identifiers:
  - {identifier: nvidia.com/gpu, displayName: GPU, resourceType: Accelerator, minCount: 2, defaultCount: 2}
  - {identifier: cpu, displayName: CPU, resourceType: CPU, minCount: 2, defaultCount: 8}
  - {identifier: memory, displayName: Memory, resourceType: Memory, minCount: 8Gi, defaultCount: 64Gi}
  scheduling:
    type: Queue
    kueue: {localQueueName: stations}
