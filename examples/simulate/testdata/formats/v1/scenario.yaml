# Every key of a scenario. Its run logs every kind of event.
x-one: &one {cpu: 1}
settings: {policy: first-fit, preemptionDelay: 10s, reserveAfter: 20s, reserveFor: 2h, exitTime: 1500ms, until: 1h}
queues:
  - {name: default, properties: {preemption.inqueue: enabled}}
  - {name: Research, resources: {guaranteed: {gpu: 2}, max: {gpu: 8}}}
  - {name: small, resources: {max: {cpu: 1}}}
nodes:
  - {name: gpu, resources: {vcore: 8, memory: 32Gi, gpu: 2}, labels: {rack: r1, zone: z1}, partition: ml}
  - {name: cpu, count: 2, at: 1s, resources: {cpu: 2}}
apps:
  - name: borrower
    tasks: [{count: 2, resources: {gpu: 1}, partition: ml, neverPreempts: true}]
  - name: train
    at: 5s
    queue: root.research
    user: ann
    groups: [ml, staff]
    tags: {namespace: lab}
    priority: 3
    gang: {timeout: 1m, style: soft, require: zone, prefer: [rack]}
    tasks:
      - {name: driver, resources: {cpu: 500m}, runs: 2m, limit: 3m, partition: ml, leader: true, protected: true}
      - {name: worker, count: 1, min: 2, at: 30s, resources: {gpu: 0.5}, placeholder: {gpu: 1}, runs: 1m, selector: {rack: r1}, partition: ml}
  - {name: job, count: 2, at: 2s, every: 1s, queue: root.small, tasks: [{resources: *one, runs: 1m}]}
  - {name: lost, at: 3s, queue: root.nowhere, tasks: [{resources: *one}]}
  - {name: refused, at: 4s, refuse: true, tasks: [{resources: *one}]}
  - {name: wide, at: 3m, gang: {timeout: 10s, style: hard}, tasks: [{count: 3, resources: {cpu: 2}}, {name: helper, resources: {}}]}
  - {name: low, at: 4m, tasks: [{count: 2, resources: {cpu: 2}}]}
  - {name: high, at: 5m, priority: 9, tasks: [{resources: {cpu: 2}}]}
events:
  - {at: 6s, cancel: refused}
  - {at: 40s, restart: true}
  - {at: 6m, removeNode: cpu-0}
  - {at: 7m, queues: [{name: default}, {name: other}]}
  - {at: 8m, cancel: borrower}
expect: [ignored]
