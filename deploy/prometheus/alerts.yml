# Example alert rules, for a scrape job named "warden" that lists each API replica. Thresholds are starting points.
groups:
  - name: warden
    rules:
      - alert: WardenDown
        expr: absent(up{job="warden"} == 1)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No replica answers, so no tool call can run.

      - alert: WardenReplicaDown
        expr: up{job="warden"} == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: The replica {{ $labels.instance }} does not answer.

      - alert: WardenCannotCommit
        expr: sum(rate(warden_journal_faults_total[1m])) > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Batches are failing and callers get 503. Check Postgres, and run "warden doctor".

      - alert: WardenCommitsLost
        expr: max(warden_commits_lost) == 1
        labels: { severity: page }
        annotations:
          summary: The database has lost commits, and calls are refused. Run "warden doctor".

      - alert: WardenClockWrong
        expr: max(abs(warden_clock_skew_seconds)) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: The database's clock differs from log time. Run "warden doctor".

      - alert: WardenSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(warden_decision_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: One decision in a hundred takes over 250 ms. Check the database's disk and the fact sources.

      - alert: WardenQueueFilling
        expr: max(warden_queue_length) > 5000
        for: 1m
        labels: { severity: page }
        annotations:
          summary: The queue is over half of WARDEN_MAX_QUEUE's default, past which calls get 503.

      - alert: WardenAuditBehind
        expr: max(min_over_time(warden_audit_lag_events[10m])) > 0 and max(delta(warden_audit_lag_events[10m])) > 5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: The audit store keeps falling behind. Check Kafka, the relay and the archiver.

      - alert: WardenAuditBacklogNearLimit
        expr: max(warden_audit_lag_events) > 2500000
        labels: { severity: page }
        annotations:
          summary: The backlog is over half of WARDEN_MAX_BACKLOG's default, past which writes are refused.

      - alert: WardenUnresolvedHolds
        expr: max(warden_unresolved_holds) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: Money may have moved with no result reported. See "warden holds list --unresolved".

      - alert: WardenAgentDegraded
        expr: max(warden_degraded_agents) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: An agent broke its budget. See "warden agents degraded".

      - alert: WardenApprovalsPilingUp
        expr: max(warden_pending_approvals) > 100
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: Over 100 calls have been waiting for people.

      - alert: WardenWebhookStuck
        expr: max(warden_webhook_wait_seconds) > 900
        labels: { severity: ticket }
        annotations:
          summary: A webhook has not accepted a message for 15 minutes, so people may not know of waiting calls.

      - alert: WardenManyRefusals
        expr: sum(rate(warden_refusals_total[5m])) > 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Requests keep being turned away. A caller's token may have expired.

      - alert: WardenDrift
        expr: max by (tool, outcome) (warden_drift_alert) == 1
        labels: { severity: ticket }
        annotations:
          summary: The rate of {{ $labels.outcome }} for {{ $labels.tool }} has risen. See "warden audit drift".
