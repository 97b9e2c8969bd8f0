# The keys apart and spread, alone and together, in a plain app and in a gang.
nodes:
  - {name: n, count: 2, resources: {cpu: 4}, labels: {zone: z1, rack: r1}}
apps:
  - name: store
    tasks:
      - {name: replica, resources: {cpu: 1}, apart: rack}
      - {name: proxy, resources: {cpu: 1}, spread: zone}
  - name: train
    gang: {}
    tasks: [{resources: {cpu: 1}, apart: rack, spread: zone}]
