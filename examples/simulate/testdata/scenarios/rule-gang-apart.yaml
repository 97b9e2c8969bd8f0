# A gang that needs three racks holds nothing while there are two. Then its placeholders keep apart,
# and after a restart each late member takes one of them.
settings: {until: 30m}
nodes:
  - {name: east, resources: {cpu: 16}, labels: {rack: east}}
  - {name: west, resources: {cpu: 16}, labels: {rack: west}}
  - {name: north, at: 2m, resources: {cpu: 16}, labels: {rack: north}}
apps:
  - {name: quorum, gang: {}, tasks: [{name: voter, count: 3, at: 10m, resources: {cpu: 2}, apart: rack}]}
events: [{at: 5m, restart: true}]
expect:
  - held("quorum", 119) == 0 and held("quorum", 120) == 3 and held("quorum", 600) == 0
  - running("quorum", 600) == 3 and domains("quorum", "rack") == {"east", "west", "north"}
