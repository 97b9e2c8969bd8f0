checksum: 0123abcd
partitions:
  - name: default
    nodesortpolicy: {type: binpacking, resourceweights: {vcore: 2, gpu: 0.5}}
    usergroupresolver: {type: os}
    preemption: {enabled: true, quotapreemptionenabled: true}
    limits: [{limit: each user, users: ["*"], maxapplications: 20}]
    placementrules:
      - {name: provided, filter: {type: deny, users: [guest]}}
      - {name: tag, value: namespace, create: true, parent: {name: fixed, value: root.teams}}
      - {name: user, create: true, filter: {type: allow, groups: ["^dev"]}, parent: {name: fixed, value: teams}}
      - {name: fixed, value: root.sandbox}
    queues:
      - name: root
        adminacl: " admins"
        queues:
          - name: Prod
            submitacl: ann,bob ops
            resources: {guaranteed: {vcore: 1500m, memory: 1Gi}, max: {cpu: 1.5, memory: 1Gi}}
            properties: {preemption.policy: disabled, application.sort.policy: fifo, quota.preemption.delay: 1m}
          - name: teams
            parent: true
            submitacl: "*"
            maxapplications: 10
            limits: [{users: [ann], groups: [dev], maxresources: {gpu: 0.5}}]
            properties:
              application.sort.policy: fair
              application.sort.priority: disabled
              application.unschedasks.backoff: "10"
              application.unschedasks.backoff.delay: 30s
              priority.policy: fence
              priority.offset: "-7"
              preemption.policy: fence
              preemption.delay: 10s
              preemption.inqueue: enabled
              preemption.minruntime: 2m
              preemption.sparehigherpriority: enabled
            childtemplate:
              maxapplications: 2
              resources: {guaranteed: {vcore: 1}, max: {vcore: 4}}
              properties:
                application.sort.policy: stateaware
                application.sort.priority: enabled
                priority.policy: default
                preemption.policy: default
                preemption.inqueue: disabled
          - {name: sandbox, submitacl: "*"}
  - name: quiet
    nodesortpolicy: {type: fair}
    preemption: {enabled: false}
    queues: [{name: default}]
