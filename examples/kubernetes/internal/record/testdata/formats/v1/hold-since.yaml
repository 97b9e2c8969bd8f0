apiVersion: v1
kind: Pod
metadata:
  name: worker
  uid: uid-worker
  annotations:
    berth-scheduler.github.io/app: |-
      {"v":1,"pod":"uid-worker","revision":3,"queue":"root.training","gang":{"minMember":2},
       "holds":[{"id":"1893456060000000001","kind":"placeholder","group":"members","node":"n1","demand":"cpu=1, pods=1","since":"2030-01-01T00:01:00Z"}],
       "allHolds":true}
