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
        # The finding covers a tag whose own series began only with the failure.
        expr: allot_runway_seconds < 120 and on (job, instance, tag) (allot_tag_finding{code="failing"} or increase(allot_load_failures_total[2m]) > 0)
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

      - alert: AllotTagStopped
        # The label is on the 100 worst tags; allot_tags{state="error"} counts them all.
        expr: max by (job, tag, code) (allot_tag_finding{severity="error", code=~"stopped|damaged|exhausted"})
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Tag {{ $labels.tag }} refuses IDs ({{ $labels.code }}). `allot doctor` has the remedy."

      - alert: AllotTagFailing
        expr: allot_findings{code="failing"} > 0 unless on (job, instance) allot_database_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} can read its database, but cannot load segments of {{ $value }} tag(s)."

      - alert: AllotDatabaseRefusing
        expr: allot_database_finding{code!="unreachable"} == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The database of {{ $labels.instance }} takes no reservations ({{ $labels.code }}). `allot doctor` has the remedy."

      - alert: AllotDatabaseAway
        expr: allot_database_up == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot read its database, and is serving from memory."

      - alert: AllotTagNearLimit
        expr: max by (job, tag) (allot_tag_finding{code=~"near-limit|limit-soon"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Tag {{ $labels.tag }} has used 80% of its IDs, or will have used all within 90 days. Widen its columns, then raise its limit."

      - alert: AllotTagOverBudget
        expr: max by (job, tag) (allot_tag_finding{code="over-budget"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Tag {{ $labels.tag }} is held back by its budget. Raise it with `allot tag set --max-rate`."

      - alert: AllotCounterJumped
        expr: time() - max by (job) (allot_last_failover_timestamp_seconds) < 900
        labels: { severity: info }
        annotations:
          summary: "The database of {{ $labels.job }} has failed over, and its counters skip IDs that may have been issued. See `allot db history`."
