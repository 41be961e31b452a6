# promtool test rules alerts.test.yml
#
# Each check lists all that fires, so a case also shows that the other rules stay quiet.

rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a draft that waits for 23 hours is no fault
    interval: 1m
    input_series:
      - &up
        series: up{job="dailiao", instance="a"}
        values: 1x120
      - &ready
        series: dailiao_ready{job="dailiao", instance="a"}
        values: 1x120
      - series: dailiao_queue_age_seconds{job="dailiao", instance="a", queue="inbox"}
        values: 79200+60x60
      - series: dailiao_queue_age_seconds{job="dailiao", instance="a", queue="turns"}
        values: 79200+60x60
      - series: dailiao_queue_age_seconds{job="dailiao", instance="a", queue="outbox"}
        values: 79200+60x60
      - series: dailiao_queue_age_seconds{job="dailiao", instance="a", queue="commands"}
        values: 0x60
      - series: dailiao_sync_lag_seconds{job="dailiao", instance="a"}
        values: 20x60
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: a target that is down
    interval: 1m
    input_series:
      - series: up{job="dailiao", instance="a"}
        values: 1 1 0x20
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="DailiaoDown"}', value: 1}]

  - name: no target
    interval: 1m
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="DailiaoNotScraped"}', value: 1}]

  - name: a blip is borne, an outage is not
    interval: 1m
    input_series:
      - *up
      - series: dailiao_ready{job="dailiao", instance="a"}
        values: 1x9 0 0 1x17 0x30
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 37m
        exp_samples: [{labels: '{alertname="DailiaoNotReady"}', value: 1}]

  - name: a bridge that is ready only now and then
    interval: 1m
    input_series:
      - *up
      - series: dailiao_ready{job="dailiao", instance="a"}
        values: 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0 0 1 0
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="DailiaoNotReady"}', value: 1}]

  - name: one restart is borne, four are not
    interval: 1m
    input_series:
      - *up
      - series: dailiao_process_start_time_seconds{job="dailiao", instance="a"}
        values: 1x9 600x9 1200 1260 1320x9
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 25m
        exp_samples: [{labels: '{alertname="DailiaoRestarting"}', value: 1}]

  - name: a store that fails once, and then for good
    interval: 1m
    input_series:
      - *up
      - series: dailiao_store_failures_total{job="dailiao", instance="a"}
        values: 0 5x28 6+9x30
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - expr: *firing
        eval_time: 45m
        exp_samples: [{labels: '{alertname="DailiaoStoreFailing"}', value: 1}]

  - name: an account that stops syncing
    interval: 1m
    input_series:
      - *up
      - series: dailiao_sync_lag_seconds{job="dailiao", instance="a"}
        values: 0+60x20
    promql_expr_test:
      - {expr: *firing, eval_time: 8m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="DailiaoSyncStalled"}', value: 1}]

  - name: a stuck command alerts once, however many replicas see it
    interval: 1m
    input_series:
      - *up
      - series: dailiao_queue_age_seconds{job="dailiao", instance="a", queue="commands"}
        values: 0+60x20
      - series: dailiao_queue_age_seconds{job="dailiao", instance="b", queue="commands"}
        values: 0+60x20
    promql_expr_test:
      - {expr: *firing, eval_time: 8m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="DailiaoCommandsStuck"}', value: 1}]

  - name: a message that outlives its greatest age
    interval: 1m
    input_series:
      - *up
      - series: dailiao_queue_age_seconds{job="dailiao", instance="a", queue="inbox"}
        values: 86400+60x120
    promql_expr_test:
      - {expr: *firing, eval_time: 60m, exp_samples: []}
      - expr: *firing
        eval_time: 80m
        exp_samples: [{labels: '{alertname="DailiaoMessagesStuck"}', value: 1}]

  - name: a backend that has never worked
    interval: 1m
    input_series:
      - *up
      - *ready
      - series: dailiao_turn_failures_total{job="dailiao", instance="a", kind="Misconfigured"}
        values: 1+2x60
    promql_expr_test:
      - {expr: *firing, eval_time: 8m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="DailiaoBackendFailing"}', value: 1}]

  - name: a backend that fails seldom, and then always
    interval: 1m
    input_series:
      - *up
      - *ready
      - series: dailiao_turn_failures_total{job="dailiao", instance="a", kind="Unavailable"}
        values: 0+1x29 30+9x30
      - series: dailiao_turns_total{job="dailiao", instance="a", outcome="answered"}
        values: 0+20x29 600x30
    promql_expr_test:
      - {expr: *firing, eval_time: 29m, exp_samples: []}
      - expr: *firing
        eval_time: 50m
        exp_samples: [{labels: '{alertname="DailiaoBackendFailing"}', value: 1}]

  - name: an owner's bad token is not the operator's to mend
    interval: 1m
    input_series:
      - *up
      - *ready
      - series: dailiao_turn_failures_total{job="dailiao", instance="a", kind="BadToken"}
        values: 0+5x60
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: the first message that grows too old, and a later one
    interval: 1m
    input_series:
      - *up
      - *ready
      - series: dailiao_messages_total{job="dailiao", instance="a", decision="too_old"}
        values: _x39 1x49 2x30
      - series: dailiao_messages_total{job="dailiao", instance="a", decision="blocked"}
        values: 0+1x120
    promql_expr_test:
      - {expr: *firing, eval_time: 35m, exp_samples: []}
      - expr: *firing
        eval_time: 45m
        exp_samples: [{labels: '{alertname="DailiaoMessagesUnanswered"}', value: 1}]
      - {expr: *firing, eval_time: 80m, exp_samples: []}
      - expr: *firing
        eval_time: 95m
        exp_samples: [{labels: '{alertname="DailiaoMessagesUnanswered"}', value: 1}]

  - name: an old count is no news to a new Prometheus
    interval: 1m
    input_series:
      - *up
      - *ready
      - series: dailiao_messages_total{job="dailiao", instance="a", decision="undeliverable"}
        values: 7x60
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 45m, exp_samples: []}

  - name: a few missing keys, and then many
    interval: 1m
    input_series:
      - *up
      - series: dailiao_undecryptable_events_total{job="dailiao", instance="a"}
        values: 0x9 3x49 3+2x30
    promql_expr_test:
      - {expr: *firing, eval_time: 55m, exp_samples: []}
      - expr: *firing
        eval_time: 70m
        exp_samples: [{labels: '{alertname="DailiaoCannotDecrypt"}', value: 1}]

  - name: a burst of 429s, and then a steady stream
    interval: 1m
    input_series:
      - *up
      - series: dailiao_homeserver_rate_limited_total{job="dailiao", instance="a"}
        values: 0 40x28 41+3x30
    promql_expr_test:
      - {expr: *firing, eval_time: 18m, exp_samples: []}
      - expr: *firing
        eval_time: 50m
        exp_samples: [{labels: '{alertname="DailiaoRateLimited"}', value: 1}]

  - name: an event loop that is seldom late
    interval: 1m
    input_series:
      - *up
      - series: dailiao_event_loop_lag_seconds_bucket{job="dailiao", instance="a", le="0.25"}
        values: 0+118x60
      - series: dailiao_event_loop_lag_seconds_bucket{job="dailiao", instance="a", le="1"}
        values: 0+120x60
      - series: dailiao_event_loop_lag_seconds_bucket{job="dailiao", instance="a", le="+Inf"}
        values: 0+120x60
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: an event loop that is often late
    interval: 1m
    input_series:
      - *up
      - series: dailiao_event_loop_lag_seconds_bucket{job="dailiao", instance="a", le="0.25"}
        values: 0+60x60
      - series: dailiao_event_loop_lag_seconds_bucket{job="dailiao", instance="a", le="1"}
        values: 0+100x60
      - series: dailiao_event_loop_lag_seconds_bucket{job="dailiao", instance="a", le="+Inf"}
        values: 0+100x60
    promql_expr_test:
      - {expr: *firing, eval_time: 8m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="DailiaoOverloaded"}', value: 1}]

  - name: open files near their limit
    interval: 1m
    input_series:
      - *up
      - series: dailiao_process_open_fds{job="dailiao", instance="a"}
        values: 500x9 900x20
      - series: dailiao_process_max_fds{job="dailiao", instance="a"}
        values: 1024x30
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples: [{labels: '{alertname="DailiaoOutOfFiles"}', value: 1}]

  - name: a linked device that stops is borne, a bot that stays stopped is not
    interval: 1m
    input_series:
      - *up
      - series: dailiao_accounts{job="dailiao", instance="a", state="stopped"}
        values: 0 1 0x7 1x20
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 13m
        exp_samples: [{labels: '{alertname="DailiaoSignedOut"}', value: 1}]

  - name: a key that is refused once
    interval: 1m
    input_series:
      - *up
      - series: dailiao_misconfigured_total{job="dailiao", instance="a", service="speech"}
        values: _x9 1x100
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="DailiaoKeyRefused"}', value: 1}]
      - {expr: *firing, eval_time: 60m, exp_samples: []}

  - name: a disk that fills, and one that is out of sight
    interval: 1m
    input_series:
      - *up
      - series: dailiao_disk_free_bytes{job="dailiao", instance="a"}
        values: 300000000-10000000x25
      - series: dailiao_disk_free_bytes{job="dailiao", instance="b"}
        values: NaN+0x25
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="DailiaoDiskFilling"}', value: 1}]

  - name: a budget that two replicas see running out
    interval: 1m
    input_series:
      - *up
      - series: dailiao_budget_used_ratio{job="dailiao", instance="a", backend="m", measure="turns"}
        values: 0.79x4 0.8x4 1x4 0x4
      - series: dailiao_budget_used_ratio{job="dailiao", instance="b", backend="m", measure="turns"}
        values: 0.79x4 0.8x4 1x4 0x4
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - expr: *firing
        eval_time: 7m
        exp_samples: [{labels: '{alertname="DailiaoBudgetNearlySpent"}', value: 1}]
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="DailiaoBudgetSpent"}', value: 1}]
      - {expr: *firing, eval_time: 17m, exp_samples: []}
