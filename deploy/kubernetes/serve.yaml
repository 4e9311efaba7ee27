# Two ID servers on one MySQL, MariaDB or PostgreSQL database, for Kubernetes 1.30
# or later. Create the secrets and run migrate.yaml first. docs/deploying.md has
# the commands.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: allot
  labels:
    app.kubernetes.io/name: allot
spec:
  replicas: 2
  # An old server stops only once a new one is ready. So a rollout during a database
  # outage waits, and the old servers keep the IDs that they hold in memory.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      app.kubernetes.io/name: allot
  template:
    metadata:
      labels:
        app.kubernetes.io/name: allot
    spec:
      # 5 seconds for preStop, up to 15 to finish requests, and the rest to hand
      # unused IDs back to the database.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532 # lets that user read the secret's files
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: allot
      containers:
        - name: allot
          image: registry.example.com/allot:1
          args: [serve, "--listen=:8080", "--resp=:6380", --tokens=/etc/allot/tokens, --log=json]
          env:
            - { name: ALLOT_DSN_FILE, value: /etc/allot/dsn }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: redis, containerPort: 6380 }
          # The server answers once it has connected to the database.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          # /healthz never asks the database. A restart during an outage would
          # throw away the IDs in memory, which are what keeps clients working.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          # /readyz fails only when the database gives no IDs and none is left in memory.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 2
            failureThreshold: 2
          # Keeps serving until every node has stopped sending new connections here.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          volumeMounts:
            - { name: secrets, mountPath: /etc/allot, readOnly: true }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: secrets
          secret:
            secretName: allot
            defaultMode: 0440
            items:
              - { key: dsn, path: dsn }
              - { key: tokens, path: tokens }
---
apiVersion: v1
kind: Service
metadata:
  name: allot
  labels:
    app.kubernetes.io/name: allot
spec:
  selector:
    app.kubernetes.io/name: allot
  ports:
    - { name: http, port: 8080, targetPort: http }
    - { name: redis, port: 6380, targetPort: redis }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: allot
  labels:
    app.kubernetes.io/name: allot
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: allot
