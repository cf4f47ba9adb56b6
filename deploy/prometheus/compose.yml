# For compose.yaml. Each replica has an address of its own under its service's name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: flakeproof
    honor_labels: true
    # The API's certificate need not name a container, and a scrape sends no secret.
    tls_config: {insecure_skip_verify: true}
    dns_sd_configs:
      - {names: [api], type: A, port: 8470}
      - {names: [ingest], type: A, port: 8471}
      - {names: [scorer], type: A, port: 8472}
      - {names: [classifier], type: A, port: 8473}
      - {names: [healer], type: A, port: 8474}
      - {names: [pii_gate], type: A, port: 8475}
      - {names: [dispatcher], type: A, port: 8476}
      - {names: [advisor], type: A, port: 8477}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}
      - {source_labels: [service], regex: api, target_label: __scheme__, replacement: https}
