apiVersion: v1
kind: NamespaceList
items:
  - metadata:
      name: team
      annotations:
        yunikorn.apache.org/namespace.quota: '{"cpu": "64", "memory": "100G", "nvidia.com/gpu": "4"}'
        yunikorn.apache.org/namespace.guaranteed: '{"cpu": "500m"}'
        yunikorn.apache.org/namespace.maxApps: "12"
        yunikorn.apache.org/parentqueue: root.teams
  - metadata:
      name: legacy
      annotations:
        yunikorn.apache.org/namespace.max.cpu: "2"
        yunikorn.apache.org/namespace.max.memory: 4Gi
