apiVersion: v1
kind: Pod
metadata:
  name: worker
  uid: uid-worker
  annotations:
    berth-scheduler.github.io/app: |-
      {"v":1,"pod":"uid-worker","revision":2,"queue":"root.ml","submitted":"2030-01-01T00:00:00Z",
       "gang":{"minMember":4,"phase":"broken","failure":"there was room for 3"}}
    berth-scheduler.github.io/eviction: |-
      {"v":1,"pod":"uid-worker","for":"team/spark-1","ground":"reclaim","deadline":"2030-01-01T00:01:30Z"}
