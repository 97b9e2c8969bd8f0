apiVersion: v1
kind: Pod
metadata:
  name: worker
  uid: uid-worker
  annotations:
    berth-scheduler.github.io/app: |-
      {"v":1,"pod":"uid-worker","revision":3,"queue":"root.training","user":"ann",
       "holds":[{"id":"1893456060000000001","kind":"reservation","under":"user","demand":"cpu=1, pods=1","pod":"uid-worker"}],
       "allHolds":true}
