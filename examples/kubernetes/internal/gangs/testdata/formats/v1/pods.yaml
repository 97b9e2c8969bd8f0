apiVersion: v1
kind: PodList
items:
  - metadata:
      name: driver
      namespace: team
      uid: uid-driver
      labels: {yunikorn.apache.org/app-id: spark-1, yunikorn.apache.org/queue: root.spark}
      annotations:
        yunikorn.apache.org/user.info: '{"user": "ann", "groups": ["staff"]}'
        yunikorn.apache.org/allow-preemption: "false"
        yunikorn.apache.org/schedulingPolicyParameters: placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard
        yunikorn.apache.org/task-groups: |-
          [{"name": "executor", "minMember": 2, "minResource": {"vcore": "500m", "memory": "1Gi"},
            "labels": {"tier": "batch"}, "annotations": {"note": "kept"}, "nodeSelector": {"zone": "z1"},
            "tolerations": [{"key": "spot", "operator": "Exists"}],
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "rack"}]}},
            "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}]}]
  # What the scheduler makes of that group.
  - metadata:
      name: tg-spark-1-executor-x
      namespace: team
      labels: {yunikorn.apache.org/app-id: spark-1, tier: batch}
      annotations:
        yunikorn.apache.org/app-id: spark-1
        yunikorn.apache.org/task-group-name: executor
        internal.yunikorn.apache.org/placeholder: "true"
        note: kept
      ownerReferences: [{apiVersion: v1, kind: Pod, name: driver, uid: uid-driver}]
  - metadata:
      name: annotated
      namespace: team
      labels: {yunikorn.apache.org/username: bob}
      annotations: {yunikorn.apache.org/app-id: etl, yunikorn.apache.org/queue: root.etl}
  - metadata: {name: legacy, namespace: team, labels: {applicationId: old, queue: root.old}}
  - metadata: {name: spark, namespace: team, labels: {spark-app-selector: spark-2}}
  - metadata: {name: unique, namespace: team, uid: uid-unique, labels: {applicationId: job-uniqueautogen}}
  - metadata: {name: member, namespace: team, labels: {scheduling.x-k8s.io/pod-group: mpi}}
  - metadata: {name: plain, namespace: team}
  # Names that are made up are stored too, on placeholders and in records.
  - metadata:
      name: owned
      namespace: team
      annotations: {yunikorn.apache.org/task-groups: "[]"}
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: job, uid: uid-job, controller: true}]
  - metadata: {name: unowned, namespace: team, annotations: {yunikorn.apache.org/task-groups: "[]"}}
