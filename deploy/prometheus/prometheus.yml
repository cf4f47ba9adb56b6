global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: flakeproof
    # A service labels its own series with `service`, as its target does.
    honor_labels: true
    file_sd_configs:
      # This one has the ports of `flakeproof serve`. `flakeproof up` writes its own into its data
      # folder: copy that here.
      - files: [targets.json]
