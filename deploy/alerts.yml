# Alert rules for Prometheus. They expect the scrape job to be named `dailiao`.
# docs/monitoring.md explains them, and alerts.test.yml tests them.
#
# A draft, or a message in `away` mode, rightly waits for hours. It counts in the depth and age of
# the inbox, turns and outbox, and in the reply latency. So no rule asks those to be small.

groups:
  - name: dailiao
    rules:
      - alert: DailiaoDown
        expr: up{job="dailiao"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read the end of its log."

      - alert: DailiaoNotScraped
        expr: absent(up{job="dailiao"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The job dailiao has no target, so no other alert can fire.

      - alert: DailiaoNotReady
        # One good moment does not start the wait again, so a bridge that flaps is caught too.
        expr: avg_over_time(dailiao_ready[5m]) < 0.5
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers nobody. Its /readyz says why."

      - alert: DailiaoRestarting
        expr: changes(dailiao_process_start_time_seconds[30m]) >= 4
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. Look for a crash or a lack of memory."

      - alert: DailiaoStoreFailing
        expr: rate(dailiao_store_failures_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot commit. Check the database and its disk."

      - alert: DailiaoSyncStalled
        expr: dailiao_sync_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An account on {{ $labels.instance }} has stopped syncing. The log names it."

      # Every replica reports the queues of the whole store.
      - alert: DailiaoCommandsStuck
        expr: max by (job) (dailiao_queue_age_seconds{queue="commands"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A command has not run, and its owner's conversations wait for it.

      - alert: DailiaoMessagesStuck
        # An hour more than limits.max_message_age, by which every wait has ended.
        expr: max by (job) (dailiao_queue_age_seconds{queue="inbox"}) > 25 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A message is past its greatest age, yet neither answered nor left to its owner.

      - alert: DailiaoBackendFailing
        # The other kinds are an owner's to mend, such as a bad token.
        expr: |
          sum by (job) (rate(
            dailiao_turn_failures_total{kind=~"Unavailable|Redirected|Misconfigured|AgentFailed"}[5m]
          ))
          >
          (sum by (job) (rate(dailiao_turns_total[5m])) / 4 or 0 * max by (job) (dailiao_ready))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Turns keep failing. The log's "turn failed" has the cause.

      - alert: DailiaoMessagesUnanswered
        # A series begins with its first count, which increase() does not see.
        expr: |
          sum by (job, decision) (
            increase(dailiao_messages_total{decision=~"too_old|undeliverable"}[30m]) > 0
            or (
              dailiao_messages_total{decision=~"too_old|undeliverable"}
              unless dailiao_messages_total offset 30m
            ) and on (job, instance) dailiao_ready offset 30m
          )
        labels: {severity: warning}
        annotations:
          summary: "Messages were left to their owners as {{ $labels.decision }}."

      - alert: DailiaoCannotDecrypt
        # A few are usual: a sender's client may withhold its key.
        expr: sum by (job) (increase(dailiao_undecryptable_events_total[1h])) > 10
        labels: {severity: warning}
        annotations:
          summary: Many messages came without their keys. Run dailiao check.

      - alert: DailiaoRateLimited
        expr: sum by (job) (rate(dailiao_homeserver_rate_limited_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The homeserver keeps answering 429. Lift the bot's rate limit.

      - alert: DailiaoOverloaded
        expr: histogram_quantile(0.9, rate(dailiao_event_loop_lag_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is short of CPU. Give it a core, or add a replica."

      - alert: DailiaoOutOfFiles
        expr: dailiao_process_open_fds / dailiao_process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near its limit of open files. Raise it."

      - alert: DailiaoSignedOut
        # A linked device that is signed out is its owner's matter, and is dropped within seconds.
        expr: dailiao_accounts{state="stopped"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The bot was signed out and cannot sign in again. Mend its login, and restart.

      - alert: DailiaoKeyRefused
        # A series begins with its first count, which increase() does not see.
        expr: |
          sum by (job, service) (
            increase(dailiao_misconfigured_total[30m]) > 0
            or (dailiao_misconfigured_total unless dailiao_misconfigured_total offset 30m)
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} refuses your key or settings. Run dailiao check."

      - alert: DailiaoDiskFilling
        expr: dailiao_disk_free_bytes < 200e6
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The disk of data_dir on {{ $labels.instance }} is nearly full."

      # Every replica reports the budgets of the whole store.
      - alert: DailiaoBudgetNearlySpent
        expr: 0.8 <= max by (job, backend, measure) (dailiao_budget_used_ratio) < 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} has used 80% of this month's {{ $labels.measure }}."

      - alert: DailiaoBudgetSpent
        expr: max by (job, backend, measure) (dailiao_budget_used_ratio) >= 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.backend }} has no {{ $labels.measure }} left this month."
