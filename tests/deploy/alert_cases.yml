# For `promtool test rules`. ALERTS stands in for each alert, so that a case also shows that no other one fires.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: targets
    interval: 1m
    input_series:
      - { series: 'up{job="delaycast"}', values: 1x20 }
      - { series: 'delaycast_delay_up{probe="p", target="dead"}', values: 0x20 }
      - { series: 'delaycast_delay_sent_total{probe="p", target="dead"}', values: 0+60x20 }
      - { series: 'delaycast_delay_lost_total{probe="p", target="dead"}', values: 0+60x20 }
      - { series: 'delaycast_delay_over_threshold{probe="p", target="dead"}', values: 1x20 }
      - { series: 'delaycast_delay_departed{probe="p", target="dead"}', values: 1x20 }
      - { series: 'delaycast_delay_up{probe="p", target="blip"}', values: 1x9 0 1x9 }
      - { series: 'delaycast_delay_sent_total{probe="p", target="blip"}', values: 0+60x20 }
      - { series: 'delaycast_delay_lost_total{probe="p", target="blip"}', values: 0x9 40x10 }
      - { series: 'delaycast_delay_up{probe="p", target="poor"}', values: 1x20 }
      - { series: 'delaycast_delay_sent_total{probe="p", target="poor"}', values: 0+60x20 }
      - { series: 'delaycast_delay_lost_total{probe="p", target="poor"}', values: 0+12x20 }
      - { series: 'delaycast_delay_over_threshold{probe="p", target="poor"}', values: 1x20 }
      - { series: 'delaycast_delay_departed{probe="p", target="poor"}', values: 1x20 }
      - { series: 'delaycast_traffic_over_threshold{probe="p", target="eth0", direction="in"}', values: 1x20 }
      - { series: 'delaycast_traffic_departed{probe="p", target="eth0", direction="in"}', values: 1x20 }
    promql_expr_test:
      - expr: count by (alertname, target) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="DelaycastHostDown", target="dead"}', value: 1 }
          - { labels: '{alertname="DelaycastHostLossy", target="poor"}', value: 1 }
          - { labels: '{alertname="DelaycastDelayThreshold", target="poor"}', value: 1 }
          - { labels: '{alertname="DelaycastDeparture", target="poor"}', value: 1 }
          - { labels: '{alertname="DelaycastTrafficThreshold", target="eth0"}', value: 1 }
          - { labels: '{alertname="DelaycastDeparture", target="eth0"}', value: 1 }
    alert_rule_test:
      - alertname: DelaycastHostLossy
        eval_time: 10m
        exp_alerts:
          - exp_labels: { probe: p, target: poor, severity: warning }
            exp_annotations: { summary: poor loses 20% of probes from p }

  - name: a host that loses ten seconds of every minute, and is down at some scrapes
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
      - { series: 'delaycast_faults{probe="p"}', values: 1x40 }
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
