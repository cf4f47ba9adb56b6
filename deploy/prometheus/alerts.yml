groups:
  - name: flakeproof
    rules:
      - alert: FlakeproofServiceSilent
        # Where targets are discovered, a service that stops has none.
        expr: >
          max by (service) (max_over_time(up{job="flakeproof"}[1d]))
          unless on (service) up{job="flakeproof"} == 1
          or absent(up{job="flakeproof"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ with $labels.service }}{{ . }} does not answer{{ else }}No service is scraped{{ end }}'
          action: Run `flakeproof doctor`, and read the service's log.

      # One repair may rightly take longer than this.
      - alert: FlakeproofServiceStuck
        expr: >
          max by (service) (flakeproof_backlog_messages{service!="healer"}) > 0
          and sum by (service) (increase(flakeproof_messages_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.service }} has work, and has finished none for 10 minutes'
          action: Its log says what it waits for, such as the PII gate or room in a stream.

      - alert: FlakeproofBacklog
        expr: max by (service) (flakeproof_backlog_messages) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service }} is {{ $value }} messages behind'
          action: Verdicts are late. Add a replica, or wait if history is being sent.

      - alert: FlakeproofDeadLetters
        expr: max(flakeproof_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Messages that could not be handled: {{ $value }}'
          action: '`flakeproof dead-letters list` gives the reasons. Then `replay` or `drop` them.'

      - alert: FlakeproofOutputHeld
        expr: sum by (item) (increase(flakeproof_held_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The PII gate held a {{ $labels.item }}
          action: Nothing leaked. `flakeproof dead-letters list` says what was held.

      - alert: FlakeproofBudget
        expr: max by (budget) (flakeproof_budget_used_ratio) >= 0.8
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the model''s `{{ $labels.budget }}` budget is spent'
          action: Past it, only rules and recipes are used. `flakeproof spend` says where it went.

      - alert: FlakeproofOutage
        expr: max(flakeproof_outages) > 0
        labels: {severity: warning}
        annotations:
          summary: Many tests are failing for a reason outside their repository
          action: The dashboard's incidents quote the error.
