# Tests of alerts.yml. Run them with: promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: A failover and a repair from before the first scrape are not missed
    interval: 1m
    input_series:
      - { series: 'allot_last_failover_timestamp_seconds{job="ids",instance="a"}', values: "_x60 3500x30" }
      - { series: 'allot_repairs_total{job="ids",instance="a"}', values: "_x60 1x30" }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 62m
        exp_samples:
          - { labels: '{alertname="AllotCounterJumped"}', value: 1 }
          - { labels: '{alertname="AllotCounterRepaired"}', value: 1 }
      - expr: ALERTS
        eval_time: 85m
        exp_samples: []

  - name: Unknown tags page nobody, and an outage does
    interval: 1m
    input_series:
      - { series: 'allot_http_requests_total{instance="typos",route="leaf",code="404"}', values: "0+600x20" }
      - { series: 'allot_http_requests_total{instance="down",route="leaf",code="503"}', values: "0+600x20" }
      - { series: 'allot_resp_commands_total{instance="typos",result="unknown-tag"}', values: "0+600x20" }
      - { series: 'allot_resp_commands_total{instance="down",result="unavailable"}', values: "0+600x20" }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{instance="down"}', value: 2 }
