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

  - name: Each finding raises its own alert, once for all servers
    interval: 1m
    input_series:
      - { series: 'allot_tag_finding{job="ids",instance="a",tag="stuck",code="stopped",severity="error"}', values: "1x20" }
      - { series: 'allot_tag_finding{job="ids",instance="b",tag="stuck",code="stopped",severity="error"}', values: "1x20" }
      - { series: 'allot_tag_finding{job="ids",instance="a",tag="soon",code="limit-soon",severity="warning"}', values: "1x20" }
      - { series: 'allot_tag_finding{job="ids",instance="a",tag="fast",code="over-budget",severity="warning"}', values: "1x20" }
      - { series: 'allot_tag_finding{job="ids",instance="a",tag="tight",code="failover-would-stop",severity="warning"}', values: "1x20" }
      - { series: 'allot_database_finding{job="ids",instance="a",code="sealed"}', values: "1x20" }
      - { series: 'allot_database_finding{job="ids",instance="a",code="read-only"}', values: "0x20" }
    promql_expr_test:
      - expr: count by (alertname, tag) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="AllotTagStopped",tag="stuck"}', value: 1 }
          - { labels: '{alertname="AllotTagNearLimit",tag="soon"}', value: 1 }
          - { labels: '{alertname="AllotTagOverBudget",tag="fast"}', value: 1 }
          - { labels: '{alertname="AllotDatabaseRefusing"}', value: 1 }

  - name: An outage pages only for a tag that is about to run out
    interval: 1m
    input_series:
      - { series: 'allot_database_up{job="ids",instance="down"}', values: "0x20" }
      - { series: 'allot_database_finding{job="ids",instance="down",code="unreachable"}', values: "1x20" }
      - { series: 'allot_findings{job="ids",instance="down",code="failing"}', values: "2x20" }
      - { series: 'allot_tag_finding{job="ids",instance="down",tag="short",code="failing",severity="warning"}', values: "1x20" }
      - { series: 'allot_tag_finding{job="ids",instance="down",tag="long",code="failing",severity="warning"}', values: "1x20" }
      - { series: 'allot_runway_seconds{job="ids",instance="down",tag="short"}', values: "60x20" }
      - { series: 'allot_runway_seconds{job="ids",instance="down",tag="long"}', values: "900x20" }
      - { series: 'allot_database_up{job="ids",instance="locked"}', values: "1x20" }
      - { series: 'allot_findings{job="ids",instance="locked",code="failing"}', values: "1x20" }
    promql_expr_test:
      - expr: count by (alertname, instance, tag) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="AllotDatabaseAway",instance="down"}', value: 1 }
          - { labels: '{alertname="AllotRunwayEnding",instance="down",tag="short"}', value: 1 }
          - { labels: '{alertname="AllotTagFailing",instance="locked"}', value: 1 }
