apiVersion: v1
kind: Pod
metadata:
  name: driver
  uid: uid-driver
  annotations:
    berth-scheduler.github.io/app: |-
      {"v":1,"pod":"uid-driver","revision":7,"queue":"root.spark","user":"ann","groups":["staff"],"submitted":"2030-01-01T00:00:00Z",
       "gang":{"taskGroups":"[{\"name\":\"executor\",\"minMember\":6,\"minResource\":{\"cpu\":\"1\"}}]","parameters":"gangSchedulingStyle=Hard",
        "since":"2030-01-01T00:01:00Z","deadline":"2030-01-01T00:16:00Z","finished":{"executor":1},"waived":{"executor":2},"open":{"executor":3}},
       "holds":[
        {"id":"1893456060000000001","turn":"1893456000000000001","kind":"placeholder","group":"executor","node":"n1","demand":"cpu=1, pods=1","pod":"uid-executor","starting":true},
        {"id":"1893456060000000002","kind":"earmark","group":"executor","node":"n2","demand":"cpu=1, pods=1"},
        {"id":"1893456060000000003","kind":"reservation","demand":"cpu=500m, memory=1Gi","deadline":"2030-01-01T01:01:00Z","pod":"uid-driver"}],
       "allHolds":true}
