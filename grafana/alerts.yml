# Prometheus rules for poolwatch's metrics. docs/runbook.md says what to do about each alert.
groups:
  - name: poolwatch
    rules:
      # Wait time stands still in a deadlock, and so does the count of waits once every caller is
      # stuck. So a recent wait starts the alert, which then holds itself until the pool moves.
      - alert: PoolwatchStalled
        expr: |
          (poolwatch_connections{state="in_use"} >= ignoring (state) (poolwatch_connections_max > 0))
          and
          sum without (kind) (
            histogram_count(increase(poolwatch_pin_duration_seconds[2m]))
            or increase(poolwatch_pin_duration_seconds_count[2m])
          ) == 0
          and on (job, instance, pool) (
            increase(poolwatch_waits_total[5m]) > 0
            or (poolwatch_waits_total > 0 unless poolwatch_waits_total offset 5m)
            or max_over_time(ALERTS{alertname="PoolwatchStalled"}[5m])
          )
        labels:
          severity: critical
        annotations:
          summary: Pool {{ $labels.pool }} is stalled
          description: All {{ $value }} connections on {{ $labels.instance }} are taken, callers have had to wait, and none has come back for 2 minutes.
          runbook_url: https://github.com/poolwatch/poolwatch/blob/main/docs/runbook.md#poolwatchstalled

      - alert: PoolwatchSaturated
        expr: |
          avg_over_time(poolwatch_connections{state="in_use"}[5m]) / ignoring (state) (poolwatch_connections_max > 0) > 0.9
          and
          rate(poolwatch_waits_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} is saturated
          description: On {{ $labels.instance }}, {{ $value | humanizePercentage }} of the connections are in use and callers wait for one.
          runbook_url: https://github.com/poolwatch/poolwatch/blob/main/docs/runbook.md#poolwatchsaturated

      # A route's series begins at 1, which increase() cannot see. Looking back an hour for its
      # past keeps a gap in the scrapes from making an old series look new.
      - alert: PoolwatchLeak
        expr: |
          sum by (job, pool, kind, scope) (
            (poolwatch_findings_total{kind=~"leaked_pin|stmt_leak|many_pools"}
              unless last_over_time(poolwatch_findings_total{kind=~"leaked_pin|stmt_leak|many_pools"}[1h] offset 15m))
            or increase(poolwatch_findings_total{kind=~"leaked_pin|stmt_leak|many_pools"}[15m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} has a leak
          description: '{{ $labels.job }} reported {{ $labels.kind }}{{ with $labels.scope }} in {{ . }}{{ end }} in the last 15 minutes. Its log has the line.'
          runbook_url: https://github.com/poolwatch/poolwatch/blob/main/docs/runbook.md#poolwatchleak

      # One restart of the server breaks every connection once, and is over before "for" is.
      - alert: PoolwatchBadConnections
        expr: sum by (job, pool) (rate(poolwatch_bad_connections_total[5m])) > 0.1
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} keeps meeting broken connections
          description: '{{ $labels.job }} meets {{ $value | printf "%.1f" }} bad connections a second.'
          runbook_url: https://github.com/poolwatch/poolwatch/blob/main/docs/runbook.md#poolwatchbadconnections

      - alert: PoolwatchChurn
        expr: sum without (reason) (rate(poolwatch_connections_closed_total{reason!="bad_connection"}[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} keeps replacing its connections
          description: '{{ $labels.instance }} closes {{ $value | printf "%.1f" }} connections a second.'
          runbook_url: https://github.com/poolwatch/poolwatch/blob/main/docs/runbook.md#poolwatchchurn

      - record: scope:poolwatch_repeated_queries:sum
        expr: sum by (job, pool, scope) (poolwatch_findings_total{kind="repeated_query"}) > 0

      # The series appears at 1, so this asks whether it exists, not whether it grew. New means
      # that no instance had it in the week before: a rollout does not bring back a known one.
      - alert: PoolwatchNewRepeatedQuery
        expr: scope:poolwatch_repeated_queries:sum unless last_over_time(scope:poolwatch_repeated_queries:sum[7d] offset 1h)
        labels:
          severity: info
        annotations:
          summary: New N+1 query on pool {{ $labels.pool }}
          description: '{{ $labels.job }} has begun to run one statement in a loop{{ with $labels.scope }} in {{ . }}{{ end }}. Its log has the line.'
          runbook_url: https://github.com/poolwatch/poolwatch/blob/main/docs/runbook.md#poolwatchnewrepeatedquery

      # The server that a pool uses. Pools named host:port/database share one across databases and
      # jobs. Any other name, and a loopback address, is known to mean one server only within its job.
      - record: pool:poolwatch_server:info
        expr: |
          label_replace(
            label_replace(
              label_join(group by (job, pool) (poolwatch_connections_max or poolwatch_connections), "server", " in ", "pool", "job"),
              "server", "$1$2", "server", `((?:localhost|127\.[0-9.]+|\[::1\]):[0-9]+)/.*( in .*)`
            ),
            "server", "$1", "server", `([^/ ]+:[0-9]+)/.*`
          )

      # A pool whose limit is absent or unknown counts with what it has open. Behind a transaction
      # pooler, connections share server slots, so those pools are left out.
      - alert: PoolwatchFleetOverLimit
        expr: |
          sum by (server) (
            (
              (poolwatch_connections_max > 0 or sum without (state) (poolwatch_connections))
              unless ignoring (mode) poolwatch_budget_pooler_info{mode="transaction"}
            ) * on (job, pool) group_left (server) pool:poolwatch_server:info
          )
          >
          min by (server) (
            (poolwatch_budget_server_limit - poolwatch_budget_reserved_slots or poolwatch_budget_server_limit)
            * on (job, pool) group_left (server) pool:poolwatch_server:info
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pools may open more connections than {{ $labels.server }} allows
          description: Together they may open {{ $value }}, which is more than ServerLimit less ReservedSlots.
          runbook_url: https://github.com/poolwatch/poolwatch/blob/main/docs/runbook.md#poolwatchfleetoverlimit
