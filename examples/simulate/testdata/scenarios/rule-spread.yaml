# The narrow zone holds one server, so the wide ones stop at two each, before and after a restart.
# When it grows, the rest start. The node without a zone takes none.
settings: {until: 30m}
nodes:
  - {name: nowhere, resources: {cpu: 32}}
  - {name: left, resources: {cpu: 32}, labels: {zone: left}}
  - {name: right, resources: {cpu: 32}, labels: {zone: right}}
  - {name: narrow, resources: {cpu: 4}, labels: {zone: narrow}}
  - {name: annex, at: 15m, resources: {cpu: 8}, labels: {zone: narrow}}
apps:
  - {name: api, tasks: [{name: server, count: 9, resources: {cpu: 4}, spread: zone}]}
events: [{at: 5m, restart: true}]
expect:
  - running("api", 0) == 5 and running("api", 899) == 5 and running("api", 900) == 9
  - domains("api", "zone") == {"left", "right", "narrow"}
