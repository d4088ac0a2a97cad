# A node with four H100s, as NVIDIA's DRA driver publishes it. This is for `berth plan`; a cluster has its own.
apiVersion: v1
kind: Node
metadata: {name: dra-1}
status:
  allocatable: {cpu: "64", memory: 512Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  extendedResourceName: nvidia.com/gpu
  selectors:
  - cel: {expression: "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: dra-1-gpus}
spec:
  driver: gpu.nvidia.com
  nodeName: dra-1
  pool: {name: dra-1, generation: 1, resourceSliceCount: 1}
  devices:
  - name: gpu-0
    attributes: &first
      type: {string: gpu}
      productName: {string: NVIDIA H100 80GB HBM3}
      resource.kubernetes.io/pcieRoot: {string: "pci0000:00"}
    capacity: &size
      memory: {value: 81559Mi}
  - name: gpu-1
    attributes: &second
      type: {string: gpu}
      productName: {string: NVIDIA H100 80GB HBM3}
      resource.kubernetes.io/pcieRoot: {string: "pci0000:80"}
    capacity: *size
  - {name: gpu-2, attributes: *first, capacity: *size}
  - {name: gpu-3, attributes: *second, capacity: *size}
