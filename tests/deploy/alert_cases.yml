# For `promtool test rules`. ALERTS stands in for each alert, so that a case also shows that no other one fires.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: incidents
    interval: 1m
    input_series:
      - { series: 'up{job="delaycast"}', values: 1x20 }
      - { series: 'delaycast_incident_targets{probe="p", id="a", kind="down", metric="delay"}', values: 2x20 }
      - series: 'delaycast_incident_start_timestamp_seconds{probe="p", id="a", summary="2 hosts are down: \"a\", b."}'
        values: 7x20
      - { series: 'delaycast_incident_targets{probe="p", id="b", kind="lossy", target="poor"}', values: 1x20 }
      - { series: 'delaycast_incident_targets{probe="p", id="c", kind="flapping", target="flap"}', values: 1x20 }
      - { series: 'delaycast_incident_targets{probe="p", id="d", kind="slow", target="far"}', values: 1x20 }
      - { series: 'delaycast_incident_targets{id="e", kind="threshold", metric="delay", target="web"}', values: 1x20 }
      - { series: 'delaycast_incident_targets{id="f", kind="threshold", metric="traffic", target="eth0"}', values: 1x20 }
      - { series: 'delaycast_incident_targets{id="g", kind="down", target="over"}', values: 1x5 stale }
      - { series: 'delaycast_delay_in_incident{probe="p", target="poor"}', values: 1x20 }
      - { series: 'delaycast_delay_up{probe="p", target="poor"}', values: 1x20 }
      - { series: 'delaycast_delay_sent_total{probe="p", target="poor"}', values: 0+60x20 }
      - { series: 'delaycast_delay_lost_total{probe="p", target="poor"}', values: 0+12x20 }
      - { series: 'delaycast_delay_departed{probe="p", target="poor"}', values: 1x20 }
      - { series: 'delaycast_traffic_departed{probe="p", target="eth1", direction="in"}', values: 1x20 }
    promql_expr_test:
      - expr: count by (alertname, target) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="DelaycastHostDown"}', value: 1 }
          - { labels: '{alertname="DelaycastHostLossy", target="poor"}', value: 1 }
          - { labels: '{alertname="DelaycastHostLossy", target="flap"}', value: 1 }
          - { labels: '{alertname="DelaycastHostSlow", target="far"}', value: 1 }
          - { labels: '{alertname="DelaycastDelayThreshold", target="web"}', value: 1 }
          - { labels: '{alertname="DelaycastTrafficThreshold", target="eth0"}', value: 1 }
          - { labels: '{alertname="DelaycastDeparture", target="eth1"}', value: 1 }
    alert_rule_test:
      - alertname: DelaycastHostDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { probe: p, id: a, kind: down, metric: delay, severity: critical }
            exp_annotations: { summary: 'p: 2 hosts are down: "a", b.' }

  - name: counted loss with no incident
    interval: 1m
    input_series:
      - { series: 'up{job="delaycast"}', values: 1x20 }
      - { series: 'delaycast_delay_up{probe="p", target="flap"}', values: 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 }
      - { series: 'delaycast_delay_sent_total{probe="p", target="flap"}', values: 0+60x20 }
      - { series: 'delaycast_delay_lost_total{probe="p", target="flap"}', values: 0+10x20 }
      - { series: 'delaycast_delay_up{probe="p", target="once"}', values: 1x20 }
      - { series: 'delaycast_delay_sent_total{probe="p", target="once"}', values: 0+60x20 }
      - { series: 'delaycast_delay_lost_total{probe="p", target="once"}', values: 0x3 40x16 }
    promql_expr_test:
      - expr: count by (alertname, target) (max_over_time(ALERTS{alertstate="firing"}[15m]))
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="DelaycastHostLossy", target="flap"}', value: 1 }

  - name: a daemon in trouble
    interval: 1m
    input_series:
      - { series: 'up{job="delaycast"}', values: 0x40 }
      - { series: 'delaycast_stalled{probe="p"}', values: 1x40 }
      - { series: 'delaycast_incident_targets{probe="p", id="a", kind="fault"}', values: 1x40 }
      - { series: 'delaycast_late_ticks_total{probe="p"}', values: 0+5x40 }
      - { series: 'delaycast_local_drops_total{probe="p"}', values: 0+5x40 }
      - { series: 'delaycast_export_backlog_records{probe="p"}', values: 0+60x40 }
      - { series: 'delaycast_export_dropped_total{probe="p"}', values: 0x30 7x9 }
      - { series: 'delaycast_export_rejected_total{probe="p"}', values: 0x30 7x9 }
      - { series: 'delaycast_training_age_samples{probe="p"}', values: 30000+60x40 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="DelaycastAbsent"}', value: 1 }
          - { labels: '{alertname="DelaycastStalled"}', value: 1 }
          - { labels: '{alertname="DelaycastFault"}', value: 1 }
          - { labels: '{alertname="DelaycastLateTicks"}', value: 1 }
          - { labels: '{alertname="DelaycastLocalDrops"}', value: 1 }
          - { labels: '{alertname="DelaycastExportBacklog"}', value: 1 }
          - { labels: '{alertname="DelaycastDataLost"}', value: 1 }
          - { labels: '{alertname="DelaycastModelsAgeing"}', value: 1 }

  - name: a busy daemon with one hiccup and a restart
    interval: 1m
    input_series:
      - { series: 'up{job="delaycast"}', values: 1x19 0 1x19 }
      - { series: 'delaycast_stalled{probe="p"}', values: 0x40 }
      - { series: 'delaycast_late_ticks_total{probe="p"}', values: 0x4 900x14 0x20 }
      - { series: 'delaycast_export_backlog_records{probe="p"}', values: 9000 20000 5000x9 900000 7000x27 }
      - { series: 'delaycast_export_dropped_total{probe="p"}', values: 7x19 0x20 }
      - { series: 'delaycast_training_age_samples{probe="p"}', values: 2500x40 }
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: no such job
    alert_rule_test:
      - alertname: DelaycastAbsent
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: delaycast, severity: critical }
            exp_annotations: { summary: delaycast cannot be scraped }

  - name: a site that loses a shard, and one that is scaled down
    interval: 1m
    input_series:
      - { series: 'delaycast_shards{probe="p", shard="0"}', values: 2x20 }
      - { series: 'delaycast_shards{probe="p", shard="1"}', values: 2x4 stale }
      - { series: 'delaycast_shards{probe="q", shard="0"}', values: 2x6 1x13 }
      - { series: 'delaycast_shards{probe="q", shard="1"}', values: 2x4 stale }
    alert_rule_test:
      - alertname: DelaycastShardMissing
        eval_time: 12m
        exp_alerts:
          - exp_labels: { probe: p, severity: critical }
            exp_annotations: { summary: "p lacks 1 of its shards, whose hosts nobody watches" }
