apiVersion: apps/v1
kind: Deployment
metadata: {name: berth-scheduler, namespace: berth}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: berth-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth-scheduler}
    spec:
      serviceAccountName: berth-scheduler
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: berth-scheduler}
      containers:
        - name: scheduler
          # Build the Dockerfile, push the image, and name it here.
          image: berth-scheduler:dev
          args:
            - -scheduler-name=berth
            - -queues-configmap=berth/berth-queues
            - -leader-elect
            # The kubelet's probes cannot reach loopback. The endpoints have no authentication.
            - -listen=:9080
          ports:
            - {name: http, containerPort: 9080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 15
            periodSeconds: 20
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# The read-only API names every tenant's apps. This admits only namespaces that are labelled for it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: berth-scheduler, namespace: berth}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: berth-scheduler}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {berth-scheduler.github.io/monitoring: "true"}
      ports:
        - {port: http}
