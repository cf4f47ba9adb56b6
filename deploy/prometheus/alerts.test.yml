# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy pipeline, with a long repair and one replica down, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="flakeproof", service="api", instance="a"}', values: 1x40}
      - {series: 'up{job="flakeproof", service="api", instance="b"}', values: 0x40}
      - {series: 'flakeproof_backlog_messages{service="scorer"}', values: 0x10 5000x5 3x24}
      - {series: 'flakeproof_messages_total{service="scorer"}', values: 0+60x40}
      - {series: 'flakeproof_backlog_messages{service="healer"}', values: 2x40}
      - {series: 'flakeproof_messages_total{service="healer"}', values: 7x40}
      - {series: flakeproof_dead_letters, values: 0x40}
      - {series: 'flakeproof_held_total{item="field"}', values: 3x40}
      - {series: 'flakeproof_budget_used_ratio{budget="day"}', values: 0.79x40}
      - {series: flakeproof_outages, values: 0x40}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: each trouble raises its own alert
    interval: 1m
    input_series:
      - {series: 'up{job="flakeproof", service="ingest"}', values: 1x10 0x30}
      - {series: 'flakeproof_backlog_messages{service="scorer"}', values: 1500x40}
      - {series: 'flakeproof_messages_total{service="scorer"}', values: 0+60x40}
      - {series: 'flakeproof_backlog_messages{service="classifier"}', values: 4x40}
      - {series: 'flakeproof_messages_total{service="classifier"}', values: 0+5x10 50x30}
      - {series: flakeproof_dead_letters, values: 0x10 2x30}
      - {series: 'flakeproof_held_total{item="field"}', values: 0x20 1x20}
      - {series: 'flakeproof_budget_used_ratio{budget="month"}', values: 0.5x20 0.9x20}
      - {series: flakeproof_outages, values: 0x20 1x20}
    alert_rule_test:
      - eval_time: 30m
        alertname: FlakeproofServiceSilent
        exp_alerts:
          - exp_labels: {service: ingest, severity: critical}
            exp_annotations:
              summary: ingest does not answer
              action: Run `flakeproof doctor`, and read the service's log.
    promql_expr_test:
      - expr: count by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FlakeproofServiceSilent", service="ingest"}', value: 1}
          - {labels: '{alertname="FlakeproofServiceStuck", service="classifier"}', value: 1}
          - {labels: '{alertname="FlakeproofBacklog", service="scorer"}', value: 1}
          - {labels: '{alertname="FlakeproofDeadLetters"}', value: 1}
          - {labels: '{alertname="FlakeproofOutputHeld"}', value: 1}
          - {labels: '{alertname="FlakeproofBudget"}', value: 1}
          - {labels: '{alertname="FlakeproofOutage"}', value: 1}

  - name: having no target at all is silence too
    interval: 1m
    alert_rule_test:
      - eval_time: 5m
        alertname: FlakeproofServiceSilent
        exp_alerts:
          - exp_labels: {job: flakeproof, severity: critical}
            exp_annotations:
              summary: No service is scraped
              action: Run `flakeproof doctor`, and read the service's log.

  - name: a service whose targets have vanished is silent too
    interval: 1m
    input_series:
      - {series: 'up{job="flakeproof", service="api"}', values: 1x20}
      - {series: 'up{job="flakeproof", service="scorer"}', values: 1x5 stale}
    promql_expr_test:
      - expr: count by (service) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{service="scorer"}', value: 1}]
