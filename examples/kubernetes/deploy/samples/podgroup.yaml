# A gang that stays together. It needs the PodGroup kind of scheduler-plugins.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {name: training}
spec: {minMember: 2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: training}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: training
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers:
        - name: worker
          image: busybox:1.37
          command: [sleep, "120"]
          resources:
            requests: {cpu: "1", memory: 1Gi}
