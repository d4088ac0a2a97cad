# The kinds of other controllers whose pods berth schedules: one line for each file in src/workloads/kinds.
- {group: jobset.x-k8s.io, versions: [v1alpha2], resource: jobsets, suspend: true}
- {group: kubeflow.org, versions: [v1], resource: pytorchjobs, suspend: true}
- {group: kubeflow.org, versions: [v1, v2beta1], resource: mpijobs, suspend: true}
- {group: leaderworkerset.x-k8s.io, versions: [v1], resource: leaderworkersets, suspend: false}
- {group: ray.io, versions: [v1, v1alpha1], resource: rayclusters, suspend: true}
