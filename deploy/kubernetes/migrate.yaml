# Creates or upgrades Allot's tables. Run it before serve.yaml, and again for each
# new version. docs/deploying.md has the commands.
#
# The Job has no fixed name, because Kubernetes cannot change the image of a Job
# that exists. So start it with `kubectl create`, not `kubectl apply`.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: allot-migrate-
  labels:
    app.kubernetes.io/name: allot-migrate
spec:
  backoffLimit: 4 # a migration that was interrupted is safe to run again
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: allot-migrate
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532 # lets that user read the secret's files
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: migrate
          image: registry.example.com/allot:1
          args: [migrate, up]
          env:
            - { name: ALLOT_DSN_FILE, value: /etc/allot/dsn }
          volumeMounts:
            - { name: secrets, mountPath: /etc/allot, readOnly: true }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: secrets
          secret:
            # Its database user may create tables. The servers' user need not.
            secretName: allot-migrate
            defaultMode: 0440
            items:
              - { key: dsn, path: dsn }
