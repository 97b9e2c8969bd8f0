settings: {reserveDepth: 2}
nodes: [{name: n, resources: {cpu: 2}}]
apps: [{name: a, count: 3, tasks: [{resources: {cpu: 1}, runs: 1h}]}]
