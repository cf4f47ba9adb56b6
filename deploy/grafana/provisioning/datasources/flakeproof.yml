apiVersion: 1

datasources:
  - name: flakeproof
    uid: flakeproof
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
