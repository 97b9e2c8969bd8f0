# A driver that declares its gang, as Spark's does. Placeholders keep room for its three executors.
apiVersion: v1
kind: Namespace
metadata: {name: research}
---
apiVersion: v1
kind: Pod
metadata:
  name: driver
  namespace: research
  labels: {applicationId: etl}
  annotations:
    yunikorn.apache.org/task-group-name: driver
    yunikorn.apache.org/schedulingPolicyParameters: placeholderTimeoutInSeconds=600 gangSchedulingStyle=Hard
    yunikorn.apache.org/task-groups: |
      [{"name": "driver", "minMember": 1, "minResource": {"cpu": "1", "memory": "1Gi"}},
       {"name": "executor", "minMember": 3, "minResource": {"cpu": "2", "memory": "2Gi"}}]
spec:
  schedulerName: berth
  restartPolicy: Never
  containers:
    - name: driver
      image: busybox:1.37
      command: [sleep, "900"]
      resources:
        requests: {cpu: "1", memory: 1Gi}
