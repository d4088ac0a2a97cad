# Work for fleet.yaml: three servers that share a card, a gang, and a job that waits for quota.
# Simulated cards report the percents in the berth.dev/simulated-* labels.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  labels: {berth.dev/simulated-compute: "40", berth.dev/simulated-memory: "75"}
spec:
  replicas: 3
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
      annotations: {berth.dev/gpu-memory: 12Gi}
    spec:
      containers:
      - name: main
        command: [sh, -c, 'echo "serving with $BERTH_GPU_MEMORY_MIB MiB of $BERTH_GPU_UUIDS"; exec sleep infinity']
---
# An Indexed Job whose parallelism covers its completions is a gang: both pods start, or neither.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels: {kueue.x-k8s.io/queue-name: research, berth.dev/simulated-compute: "92", berth.dev/simulated-memory: "80"}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations: {berth.dev/gpu-link: nvlink}
    spec:
      restartPolicy: Never
      containers:
      - name: main
        command: [sh, -c, 'nvidia-smi -L; for step in `seq 30`; do echo "rank $JOB_COMPLETION_INDEX step $step"; sleep 10; done']
        resources:
          limits: {nvidia.com/gpu: 2}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  labels: {kueue.x-k8s.io/queue-name: research, berth.dev/simulated-compute: "1", berth.dev/simulated-memory: "5"}
spec:
  completions: 3
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        command: [sh, -c, 'nvidia-smi -L; sleep 240']
        resources:
          limits: {nvidia.com/gpu: 2}
