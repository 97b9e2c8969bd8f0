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
            # The kubelet's probes cannot reach loopback. All but they need a token here.
            - -listen=:9080
          ports:
            - {name: https, containerPort: 9080}
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 15
            periodSeconds: 20
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# Where the network enforces it, only namespaces that are labelled for it reach the endpoints at all.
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
        - {port: https}
