# Ordinary pods in a queue without a guarantee. They borrow what is idle.
apiVersion: v1
kind: Namespace
metadata: {name: batch}
---
apiVersion: batch/v1
kind: Job
metadata: {name: batch, namespace: batch}
spec:
  parallelism: 8
  completions: 8
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      labels: {applicationId: batch}
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers:
        - name: work
          image: busybox:1.37
          command: [sleep, "600"]
          resources:
            requests: {cpu: "2", memory: 1Gi}
