apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-large}
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: gpu.nvidia.com
          count: 2
          selectors:
          - cel: {expression: "device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('70Gi'))"}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tune}
spec:
  template:
    spec:
      restartPolicy: Never
      resourceClaims:
      - {name: gpus, resourceClaimTemplateName: two-large}
      containers:
      - name: main
        image: python:3.12
        command: [nvidia-smi, -L]
        resources:
          claims: [{name: gpus}]
