# For "rule_files" in prometheus.yml. The scrape job is expected to be named whylat.
# The limits of the first group are examples: set them to what your workload can bear.
groups:
  - name: whylat-latency
    rules:
      - alert: WhylatTimeLost
        expr: sum by (instance, series, kind, cause) (rate(whylat_lost_seconds_total[5m])) > 0.001
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.series }} on {{ $labels.instance }} loses {{ $value | humanizeDuration }}
            a second to {{ $labels.kind }} {{ $labels.cause }}
      - alert: WhylatLongDelay
        expr: >-
          increase(whylat_latency_seconds_count[5m])
          - ignoring (le) increase(whylat_latency_seconds_bucket{le="0.016384"}[5m]) > 0.5
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.series }} on {{ $labels.instance }} took more than 16 ms"

  - name: whylat-health
    rules:
      - alert: WhylatDown
        expr: up{job="whylat"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "whylat on {{ $labels.instance }} does not answer"
      - alert: WhylatStalled
        expr: timestamp(whylat_target_up) - whylat_last_collection_timestamp_seconds > 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "whylat on {{ $labels.instance }} has stopped collecting"
      - alert: WhylatTargetGone
        expr: whylat_target_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "what whylat watches on {{ $labels.instance }} has ended, or is out of reach"
      - alert: WhylatLosingEvents
        expr: rate(whylat_events_lost_total[5m]) + (rate(whylat_counts_lost_total[5m]) or 0 * whylat_target_up) > 1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "whylat on {{ $labels.instance }} misses events; raise --threshold or narrow the target"
      - alert: WhylatCannotSave
        expr: increase(whylat_failures_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "a {{ $labels.kind }} of whylat on {{ $labels.instance }} failed; its log says why"
