# The executors of driver.yaml. Each takes the place of a placeholder.
apiVersion: batch/v1
kind: Job
metadata: {name: executor, namespace: research}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {applicationId: etl}
      annotations:
        yunikorn.apache.org/task-group-name: executor
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers:
        - name: executor
          image: busybox:1.37
          command: [sleep, "120"]
          resources:
            requests: {cpu: "2", memory: 2Gi}
