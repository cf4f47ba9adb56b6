apiVersion: 1

providers:
  - name: flakeproof
    folder: flakeproof
    type: file
    options:
      path: $FLAKEPROOF_DASHBOARDS
