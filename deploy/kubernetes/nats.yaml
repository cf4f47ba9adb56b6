apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats}
spec:
  replicas: 3
  serviceName: nats-peers
  # No node is ready before two can elect a leader.
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nats}}
  template:
    metadata: {labels: {app: nats}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: nats}}}
      containers:
        - name: nats
          image: nats:2.12-alpine
          command: [nats-server, --config, /etc/flakeproof/nats/cluster.conf]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: GOMEMLIMIT, value: 1600MiB}
          ports:
            - {name: clients, containerPort: 4222}
            - {name: peers, containerPort: 6222}
            - {name: health, containerPort: 8222}
          # It waits for every stream to catch up, so a rolling update stops one node at a time.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: health}
            periodSeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/flakeproof/nats}
            - {name: secrets, mountPath: /etc/flakeproof/secrets}
            - {name: ca, mountPath: /etc/flakeproof/ca}
            - {name: streams, mountPath: /var/tmp}
      volumes:
        - {name: config, configMap: {name: nats}}
        - {name: secrets, secret: {secretName: nats-files, defaultMode: 0440}}
        - {name: ca, configMap: {name: ca}}
  volumeClaimTemplates:
    - metadata: {name: streams}
      # Room for every stream and bucket at the default `stream_megabytes`.
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 25Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: nats}
spec:
  selector: {app: nats}
  ports: [{name: clients, port: 4222}]
---
apiVersion: v1
kind: Service
metadata: {name: nats-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: nats}
  ports: [{name: peers, port: 6222}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: nats}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nats}
spec:
  podSelector: {matchLabels: {app: nats}}
  ingress:
    - ports: [{port: 4222}]
    - ports: [{port: 6222}]
      from: [{podSelector: {matchLabels: {app: nats}}}]
