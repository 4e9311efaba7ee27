# Example Prometheus alerts for `allot serve`, or for a program that registers
# metrics.NewCollector.
groups:
  - name: allot
    rules:
      - alert: AllotCounterRepaired
        # The second half is for a repair that came before the first scrape.
        expr: increase(allot_repairs_total[15m]) > 0 or (allot_repairs_total > 0 unless allot_repairs_total offset 15m)
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} found a counter that had gone back. Check for IDs issued twice."

      - alert: AllotRunwayEnding
        expr: allot_runway_seconds < 120 and increase(allot_load_failures_total[2m]) > 0
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot load tag {{ $labels.tag }}, and has {{ $value | humanizeDuration }} of IDs left."

      - alert: AllotRequestsFailing
        expr: sum by (instance, route) (rate(allot_http_requests_total{code=~"500|503"}[5m])) > 0.1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} is failing requests for {{ $labels.route }}."

      - alert: AllotCommandsFailing
        expr: sum by (instance) (rate(allot_resp_commands_total{result=~"unavailable|unsafe|schema|internal"}[5m])) > 0.1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} is failing commands of the Redis protocol."

      - alert: AllotDatabaseAway
        expr: allot_database_up == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot read its database, and is serving from memory."

      - alert: AllotTagNearLimit
        expr: max by (job, tag) (allot_limit_used_ratio) > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Tag {{ $labels.tag }} has used {{ $value | humanizePercentage }} of its IDs. Widen its columns, then raise its limit."

      - alert: AllotCounterJumped
        expr: time() - max by (job) (allot_last_failover_timestamp_seconds) < 900
        labels: { severity: info }
        annotations:
          summary: "The database of {{ $labels.job }} has failed over, and its counters skip IDs that may have been issued. See `allot db history`."
