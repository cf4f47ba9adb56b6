# One Deployment a service. The first spells out what the others repeat by alias.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: ingest}
    spec:
      replicas: 2
      selector: {matchLabels: {app: ingest}}
      template:
        metadata:
          labels: {app: ingest, service: ingest}
          annotations: &scraped {prometheus.io/scrape: "true", prometheus.io/port: "8470"}
        spec: &pod
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - &settings {name: settings, configMap: {name: settings}}
            - &ca {name: ca, configMap: {name: ca}}
            - &home {name: home, emptyDir: {}}
            - &tmp {name: tmp, emptyDir: {}}
          containers:
            - &container
              name: flakeproof
              image: flakeproof
              args: [serve, ingest, --host, 0.0.0.0, --port, "8470"]
              envFrom: [{secretRef: {name: ingest-env}}]
              env: [{name: FLAKEPROOF_CONFIG, value: /etc/flakeproof/settings/flakeproof.toml}]
              ports: [{name: web, containerPort: 8470}]
              # A service answers once it has reached NATS and migrated its tables.
              startupProbe: &starting
                httpGet: {path: /healthz, port: web}
                periodSeconds: 5
                timeoutSeconds: 5
                failureThreshold: 120
              livenessProbe: &living
                httpGet: {path: /healthz, port: web}
                periodSeconds: 20
                timeoutSeconds: 10
                failureThreshold: 6
              readinessProbe: &ready
                httpGet: {path: /readyz, port: web}
                periodSeconds: 10
                timeoutSeconds: 10
              resources:
                requests: {cpu: 100m, memory: 384Mi}
                limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 10Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - &at-settings {name: settings, mountPath: /etc/flakeproof/settings}
                - &at-ca {name: ca, mountPath: /etc/flakeproof/ca}
                - &at-home {name: home, mountPath: /var/lib/flakeproof}
                - &at-tmp {name: tmp, mountPath: /tmp}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      replicas: 2
      selector: {matchLabels: {app: api}}
      template:
        metadata:
          labels: {app: api, service: api}
          annotations: {<<: *scraped, prometheus.io/scheme: https}
        spec:
          <<: *pod
          volumes: [*settings, *ca, *home, *tmp, {name: own, secret: {secretName: api-files, defaultMode: 0440}}]
          containers:
            - <<: *container
              args: [serve, api, --host, 0.0.0.0, --port, "8470"]
              envFrom: [{secretRef: {name: api-env}}]
              volumeMounts: [*at-settings, *at-ca, *at-home, *at-tmp, {name: own, mountPath: /etc/flakeproof/secrets}]
              startupProbe: {<<: *starting, httpGet: {path: /healthz, port: web, scheme: HTTPS}}
              livenessProbe: {<<: *living, httpGet: {path: /healthz, port: web, scheme: HTTPS}}
              readinessProbe: {<<: *ready, httpGet: {path: /readyz, port: web, scheme: HTTPS}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: scorer}
    spec:
      replicas: 2
      selector: {matchLabels: {app: scorer}}
      template:
        metadata:
          labels: {app: scorer, service: scorer}
          annotations: *scraped
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, scorer, --host, 0.0.0.0, --port, "8470"]
              envFrom: [{secretRef: {name: scorer-env}}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: classifier}
    spec:
      replicas: 2
      selector: {matchLabels: {app: classifier}}
      template:
        metadata:
          labels: {app: classifier, service: classifier}
          annotations: *scraped
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, classifier, --host, 0.0.0.0, --port, "8470"]
              envFrom: [{secretRef: {name: classifier-env}}, {secretRef: {name: own-model}}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: healer}
    spec:
      replicas: 1
      selector: {matchLabels: {app: healer}}
      template:
        metadata:
          labels: {app: healer, service: healer}
          annotations: *scraped
        spec:
          <<: *pod
          volumes: [*settings, *ca, *home, *tmp, {name: own, secret: {secretName: docker-client, defaultMode: 0440, optional: true}}]
          containers:
            - <<: *container
              args: [serve, healer, --host, 0.0.0.0, --port, "8470"]
              envFrom: [{secretRef: {name: healer-env}}, {secretRef: {name: own-model}}, {secretRef: {name: own-healer}}]
              volumeMounts: [*at-settings, *at-ca, *at-home, *at-tmp, {name: own, mountPath: /etc/flakeproof/docker}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: pii-gate}
    spec:
      replicas: 2
      selector: {matchLabels: {app: pii-gate}}
      template:
        metadata:
          labels: {app: pii-gate, service: pii_gate}
          annotations: *scraped
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, pii_gate, --host, 0.0.0.0, --port, "8470"]
              envFrom: [{secretRef: {name: pii-gate-env}}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dispatcher}
    spec:
      replicas: 1
      selector: {matchLabels: {app: dispatcher}}
      template:
        metadata:
          labels: {app: dispatcher, service: dispatcher}
          annotations: *scraped
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, dispatcher, --host, 0.0.0.0, --port, "8470"]
              envFrom: [{secretRef: {name: dispatcher-env}}, {secretRef: {name: own-dispatcher}}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: advisor}
    spec:
      replicas: 1
      selector: {matchLabels: {app: advisor}}
      template:
        metadata:
          labels: {app: advisor, service: advisor}
          annotations: *scraped
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [serve, advisor, --host, 0.0.0.0, --port, "8470"]
              envFrom: [{secretRef: {name: advisor-env}}]

  - apiVersion: v1
    kind: Service
    metadata: {name: api}
    spec:
      selector: {app: api}
      ports: [{name: https, port: 8470, targetPort: web}]
