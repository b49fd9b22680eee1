# For "promtool test rules": each alert fires on a sick instance, and none on a well one.
rule_files:
  - ../../contrib/prometheus/alerts.yml
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="whylat", instance="well"}', values: 1+0x30}
      - {series: 'whylat_target_up{instance="well"}', values: 1+0x30}
      - {series: 'whylat_last_collection_timestamp_seconds{instance="well"}', values: 0+60x30}
      - {series: 'whylat_lost_seconds_total{instance="well"}', values: 0+0.01x30}
      - {series: 'whylat_latency_seconds_count{instance="well"}', values: 0+100x30}
      - {series: 'whylat_latency_seconds_bucket{instance="well", le="0.016384"}', values: 0+100x30}
      - {series: 'whylat_events_lost_total{instance="well"}', values: 7+0x30}
      - {series: 'whylat_failures_total{instance="well"}', values: 3+0x30}
      - {series: 'up{job="whylat", instance="sick"}', values: 0+0x30}
      - {series: 'whylat_target_up{instance="sick"}', values: 0+0x30}
      - {series: 'whylat_last_collection_timestamp_seconds{instance="sick"}', values: 0+0x30}
      - {series: 'whylat_lost_seconds_total{instance="sick"}', values: 0+1x30}
      - {series: 'whylat_latency_seconds_count{instance="sick"}', values: 0+100x30}
      - {series: 'whylat_latency_seconds_bucket{instance="sick", le="0.016384"}', values: 0+99x30}
      - {series: 'whylat_events_lost_total{instance="sick"}', values: 0+1000x30}
      - {series: 'whylat_failures_total{instance="sick"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="sick"}', value: 7}

  # A culprit that strikes once, and was never seen before.
  - interval: 1m
    input_series:
      - {series: 'whylat_lost_seconds_total{cause="newcomer"}', values: _x10 0 1+0x20}
      - {series: 'whylat_latency_seconds_count{series="new"}', values: _x10 0 1+0x20}
      - {series: 'whylat_latency_seconds_bucket{series="new", le="0.016384"}', values: _x10 0+0x21}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="WhylatTimeLost"}', value: 1}
          - {labels: '{alertname="WhylatLongDelay"}', value: 1}
