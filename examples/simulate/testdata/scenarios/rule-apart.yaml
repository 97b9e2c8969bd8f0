# Each broker takes a rack of its own, though one node would hold all three. The third waits
# through a restart for a new rack. The other app's broker is not kept from theirs.
settings: {until: 30m}
nodes:
  - {name: east, count: 2, resources: {cpu: 16}, labels: {rack: east}}
  - {name: west, count: 2, resources: {cpu: 16}, labels: {rack: west}}
  - {name: north, at: 15m, resources: {cpu: 16}, labels: {rack: north}}
apps:
  - {name: orders, tasks: [{name: broker, count: 3, resources: {cpu: 2}, apart: rack}]}
  - {name: audit, at: 1m, tasks: [{name: broker, resources: {cpu: 2}, apart: rack}]}
events: [{at: 5m, restart: true}]
expect:
  - running("orders", 899) == 2 and running("orders", 900) == 3
  - domains("orders", "rack") == {"east", "west", "north"} and first("audit") == 60
