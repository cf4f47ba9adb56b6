# One server. While it is away, the services wait and NATS keeps their work.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  selector: {matchLabels: {app: postgres}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        # The image's user `postgres`.
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17-bookworm
          command: [sh, /etc/flakeproof/postgres/start.sh]
          ports: [{name: sql, containerPort: 5432}]
          startupProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --dbname, flakeproof]}
            timeoutSeconds: 5
            failureThreshold: 360
          livenessProbe:
            tcpSocket: {port: sql}
            periodSeconds: 30
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --dbname, flakeproof]}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "4", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/flakeproof/postgres}
            - {name: secrets, mountPath: /etc/flakeproof/secrets}
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: config, configMap: {name: postgres}}
        - {name: secrets, secret: {secretName: postgres-files, defaultMode: 0440}}
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {medium: Memory}}
        - {name: shm, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  clusterIP: None
  selector: {app: postgres}
  ports: [{name: sql, port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postgres}
spec:
  podSelector: {matchLabels: {app: postgres}}
  ingress:
    - ports: [{port: 5432}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [api, scorer, classifier, healer, dispatcher, advisor]}
