apiVersion: v1
kind: ConfigMap
metadata: {name: berth-queues, namespace: berth}
data:
  queues.yaml: |
    partitions:
      - name: default
        # A pod goes to the queue that it names, or else to one for its namespace.
        placementrules:
          - {name: provided}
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
