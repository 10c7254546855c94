# For promtool test rules: a sick cluster and proxy raise every alert, and a busy, healthy one none.
rule_files: [../../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="sluice",instance="a"}', values: 1x20}
      - {series: 'up{job="sluice",instance="b"}', values: 0x20}
      - {series: 'up{job="sluice-gone",instance="g"}', values: 0x20}
      - {series: 'up{job="other",instance="o"}', values: 0x20}
      - {series: 'sluice_ready{job="sluice",instance="a"}', values: 1x20}
      - {series: 'sluice_ready{job="sluice",instance="c"}', values: 0x20}
      - {series: 'sluice_leader{job="sluice",instance="a"}', values: 1x20}
      - {series: 'sluice_member_up{job="sluice",instance="a",member="b"}', values: 0x20}
      - {series: 'sluice_follower_lag_entries{job="sluice",instance="a",member="c"}', values: 9000x20}
      - {series: 'sluice_applied_entries_total{job="sluice",instance="a"}', values: 0+60000x20}
      - {series: 'sluice_leader_changes_total{job="sluice",instance="a"}', values: 0+1x20}
      - {series: 'sluice_commit_duration_seconds_bucket{job="sluice",instance="a",le="0.1"}', values: 0+90x20}
      - {series: 'sluice_commit_duration_seconds_bucket{job="sluice",instance="a",le="1"}', values: 0+100x20}
      - {series: 'sluice_commit_duration_seconds_bucket{job="sluice",instance="a",le="+Inf"}', values: 0+100x20}
      - {series: 'sluice_data_bytes{job="sluice",instance="a"}', values: 90x20}
      - {series: 'sluice_max_data_bytes{job="sluice",instance="a"}', values: 100x20}
      - {series: 'sluice_connections{job="sluice",instance="a"}', values: 90x20}
      - {series: 'sluice_max_connections{job="sluice",instance="a"}', values: 100x20}
      - {series: 'sluice_script_errors_total{job="sluice",instance="a"}', values: 0+1x20}
      - {series: 'sluice_redis_errors_total{job="sluice-proxy",instance="p"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SluiceNodeDown",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceNodeDown",job="sluice-gone"}', value: 1}
          - {labels: '{alertname="SluiceUnavailable",job="sluice-gone"}', value: 1}
          - {labels: '{alertname="SluiceNodeNotReady",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceMemberUnreachable",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceFollowerBehind",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceLeaderUnsteady",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceSlowCommits",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceMemoryNearlyFull",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceConnectionsNearlyFull",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceScriptErrors",job="sluice"}', value: 1}
          - {labels: '{alertname="SluiceRedisErrors",job="sluice-proxy"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'up{job="sluice",instance="a"}', values: 1x20}
      - {series: 'sluice_ready{job="sluice",instance="a"}', values: 1x20}
      - {series: 'sluice_leader{job="sluice",instance="a"}', values: 1x20}
      - {series: 'sluice_member_up{job="sluice",instance="a",member="b"}', values: 1x20}
      - {series: 'sluice_follower_lag_entries{job="sluice",instance="a",member="b"}', values: 200x20}
      - {series: 'sluice_applied_entries_total{job="sluice",instance="a"}', values: 0+60000x20}
      - {series: 'sluice_leader_changes_total{job="sluice",instance="a"}', values: 1x10 4x10}
      - {series: 'sluice_data_bytes{job="sluice",instance="a"}', values: 90x20}
      - {series: 'sluice_max_data_bytes{job="sluice",instance="a"}', values: 0x20}
      - {series: 'sluice_script_errors_total{job="sluice",instance="a"}', values: 0x17 1x3}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples: []
