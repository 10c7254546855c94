# Prometheus alert rules. They expect each cluster to be one job, whose name starts with "sluice".
groups:
  - name: sluice
    rules:
      - alert: SluiceNodeDown
        expr: up{job=~"sluice.*"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: SluiceUnavailable
        expr: max by (job) (sluice_ready or 0 * up{job=~"sluice.*"}) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} can serve."
      - alert: SluiceNodeNotReady
        expr: sluice_ready == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot serve; its /readyz says why."
      - alert: SluiceMemberUnreachable
        expr: sluice_member_up == 0 and on (job, instance) sluice_leader == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The leader cannot reach {{ $labels.member }}."
      - alert: SluiceFollowerBehind
        expr: sluice_follower_lag_entries > on (job, instance) group_left () 100 + 5 * rate(sluice_applied_entries_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is over five seconds behind the leader."
      - alert: SluiceLeaderUnsteady
        expr: max by (job) (increase(sluice_leader_changes_total[15m])) > 6
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader; check the network, the disks and --election-timeout."
      - alert: SluiceSlowCommits
        expr: histogram_quantile(0.99, rate(sluice_commit_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of commits on {{ $labels.instance }} take more than 100 ms."
      - alert: SluiceMemoryNearlyFull
        expr: sluice_data_bytes / (sluice_max_data_bytes > 0) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near --max-memory, where new keys get an error."
      - alert: SluiceConnectionsNearlyFull
        expr: sluice_connections / sluice_max_connections > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near --max-clients."
      - alert: SluiceScriptErrors
        expr: rate(sluice_script_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Scripts keep failing on {{ $labels.instance }}."
      - alert: SluiceRedisErrors
        expr: rate(sluice_redis_errors_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Redis keeps failing the calls of the proxy {{ $labels.instance }}."
