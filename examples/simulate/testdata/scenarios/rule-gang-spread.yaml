# The placeholders of a gang's minimum go two to a zone. Its members take them, and the two above
# the minimum keep the zones even.
settings: {until: 30m}
nodes:
  - {name: left, resources: {gpu: 8}, labels: {zone: left}}
  - {name: right, resources: {gpu: 8}, labels: {zone: right}}
apps:
  - {name: serve, gang: {}, tasks: [{name: shard, count: 6, min: 4, at: 10m, resources: {gpu: 1}, spread: zone}]}
events: [{at: 5m, restart: true}]
expect:
  - held("serve", 0) == 4 and held("serve", 600) == 0 and running("serve", 600) == 6
  - domains("serve", "zone") == {"left", "right"}
