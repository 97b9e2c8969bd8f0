apiVersion: v1
kind: ConfigMap
metadata: {name: berth-queues, namespace: berth}
data:
  queues.yaml: |
    partitions:
      - name: default
        # A pod goes to the queue that has the name of its namespace, whichever queue it asks for.
        # With a "provided" rule, the root's ACL would open every queue to every tenant.
        placementrules:
          - {name: tag, value: namespace, create: true}
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: research
                resources:
                  guaranteed: {vcore: 8}
              - name: batch
                resources:
                  max: {vcore: 16}
