# Three teams share 32 GPUs.
#
# Serving is protected, so the 4 GPUs that chat borrows stay its own. Batch borrows
# all that is idle for a sweep. At 20m research wants its guarantee for a gang, and
# reclaims it from the sweep; placeholders keep the room until the workers arrive.
# Later a larger gang reserves whole nodes, and a short evaluation backfills them.
settings: {preemptionDelay: 1m, exitTime: 4m, reserveAfter: 5m}
queues:
  - name: serving
    resources: {guaranteed: {gpu: 4}, max: {gpu: 8}}
    properties: {preemption.policy: disabled}
  - name: research
    resources: {guaranteed: {gpu: 20}}
  - name: batch
    resources: {guaranteed: {gpu: 8}, max: {gpu: 28}}
nodes:
  - {name: gpu, count: 4, resources: {cpu: 64, memory: 512Gi, gpu: 8}}
apps:
  - name: chat
    queue: root.serving
    tasks: [{name: replica, count: 2, resources: {cpu: 8, memory: 64Gi, gpu: 4}, runs: 3h}]
  - name: sweep
    queue: root.batch
    at: 2m
    tasks: [{name: trial, count: 6, resources: {cpu: 12, memory: 96Gi, gpu: 4}, runs: 45m, limit: 45m}]
  - name: train
    queue: root.research
    at: 20m
    gang: {timeout: 30m}
    tasks:
      - {name: driver, resources: {cpu: 4, memory: 16Gi}, runs: 85m, limit: 85m, leader: true}
      - {name: worker, count: 4, resources: {cpu: 24, memory: 192Gi, gpu: 4}, at: 40m, runs: 70m, limit: 70m}
  - name: pretrain
    queue: root.research
    at: 1h35m
    gang: {}
    tasks: [{name: worker, count: 3, resources: {cpu: 48, memory: 384Gi, gpu: 8}, runs: 40m, limit: 45m}]
  - name: eval
    queue: root.research
    at: 1h55m
    tasks: [{resources: {cpu: 16, memory: 64Gi, gpu: 4}, runs: 12m, limit: 15m}]
  - name: oversized
    queue: root.batch
    at: 2h30m
    tasks: [{resources: {cpu: 8, gpu: 12}, runs: 1h}]
