# kubectl apply -k deploy, after `flakeproof secrets deploy/secrets`; see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flakeproof

images:
  # Where you pushed the image.
  - {name: flakeproof, newName: flakeproof, newTag: 0.1.0}

resources:
  - kubernetes/namespace.yaml
  - kubernetes/nats.yaml
  - kubernetes/postgres.yaml
  - kubernetes/services.yaml

configMapGenerator:
  - {name: settings, files: [flakeproof.toml]}
  - {name: ca, files: [secrets/ca/ca.crt]}
  - {name: nats, files: [nats/server.conf, nats/cluster.conf]}
  - {name: postgres, files: [postgres/start.sh]}

secretGenerator:
  - {name: api-env, envs: [secrets/api.env]}
  - {name: ingest-env, envs: [secrets/ingest.env]}
  - {name: scorer-env, envs: [secrets/scorer.env]}
  - {name: classifier-env, envs: [secrets/classifier.env]}
  - {name: healer-env, envs: [secrets/healer.env]}
  - {name: pii-gate-env, envs: [secrets/pii_gate.env]}
  - {name: dispatcher-env, envs: [secrets/dispatcher.env]}
  - {name: advisor-env, envs: [secrets/advisor.env]}
  - {name: own-model, envs: [secrets/own-model.env]}
  - {name: own-healer, envs: [secrets/own-healer.env]}
  - {name: own-dispatcher, envs: [secrets/own-dispatcher.env]}
  - {name: api-files, files: [secrets/api/tls.crt, secrets/api/tls.key]}
  - {name: nats-files, files: [secrets/nats/tls.crt, secrets/nats/tls.key, secrets/nats/accounts.conf]}
  - {name: postgres-files, files: [secrets/postgres/tls.crt, secrets/postgres/tls.key, secrets/postgres/roles.sql]}
