groups:
  # One alert for each open incident, however many targets it has. The daemon has already waited for its hold.
  - name: delaycast-targets
    rules:
      - alert: DelaycastHostDown
        expr: delaycast_incident_targets{kind="down"}
        labels: { severity: critical }
        annotations: &incident
          summary: >-
            {{ $labels.probe }}:
            {{ range printf "delaycast_incident_start_timestamp_seconds{id=%q}" $labels.id | query -}}
            {{ .Labels.summary }}{{ end }}

      - alert: DelaycastHostLossy
        expr: delaycast_incident_targets{kind=~"lossy|flapping"}
        labels: { severity: warning }
        annotations: *incident

      # Loss so near 5% that the daemon has opened no incident. The wait is longer than the window, so that one short
      # outage is no alert.
      - alert: DelaycastHostLossy
        expr: >-
          rate(delaycast_delay_lost_total[5m]) / rate(delaycast_delay_sent_total[5m]) > 0.05
          and max_over_time(delaycast_delay_up[2m]) == 1
          unless delaycast_delay_in_incident == 1
        for: 6m
        labels: { severity: warning, kind: lossy }
        annotations:
          summary: "{{ $labels.target }} loses {{ $value | humanizePercentage }} of probes from {{ $labels.probe }}"

      - alert: DelaycastHostSlow
        expr: delaycast_incident_targets{kind="slow"}
        labels: { severity: warning }
        annotations: *incident

      - alert: DelaycastDelayThreshold
        expr: delaycast_incident_targets{kind="threshold", metric="delay"}
        labels: { severity: warning }
        annotations: *incident

      - alert: DelaycastTrafficThreshold
        expr: delaycast_incident_targets{kind="threshold", metric="traffic"}
        labels: { severity: warning }
        annotations: *incident

      # The flag is only changed by a reply, so it outlasts one that never comes.
      - alert: DelaycastDeparture
        expr: >-
          (delaycast_delay_departed == 1 and delaycast_delay_up == 1 unless delaycast_delay_in_incident == 1)
          or (delaycast_traffic_departed == 1 unless delaycast_traffic_in_incident == 1)
        for: 2m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.target }} at {{ $labels.probe }} keeps leaving its forecast interval"

  - name: delaycast-daemon
    rules:
      - alert: DelaycastAbsent
        expr: up{job="delaycast"} == 0 or absent(up{job="delaycast"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "delaycast cannot be scraped{{ with $labels.instance }} at {{ . }}{{ end }}"

      # Service discovery drops a pod that is gone, and then there is no `up` to be 0.
      - alert: DelaycastShardMissing
        expr: max by (probe) (delaycast_shards) - count by (probe) (count by (probe, shard) (delaycast_shards)) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.probe }} lacks {{ $value }} of its shards, whose hosts nobody watches"

      - alert: DelaycastStalled
        expr: delaycast_stalled == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.probe }}{{ with $labels.shard }} shard {{ . }}{{ end }} has stopped probing, forecasting or storing; /healthz says which"

      - alert: DelaycastFault
        expr: delaycast_incident_targets{kind="fault"}
        for: 10m
        labels: { severity: warning }
        annotations: *incident

      # In these two the wait is longer than the window, so that one hiccup is no alert.
      - alert: DelaycastLateTicks
        expr: increase(delaycast_late_ticks_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.probe }}{{ with $labels.shard }} shard {{ . }}{{ end }} keeps missing probes; give it more CPU or a longer interval"

      - alert: DelaycastLocalDrops
        expr: increase(delaycast_local_drops_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The machine of {{ $labels.probe }}{{ with $labels.shard }} shard {{ . }}{{ end }} keeps dropping probes; run delaycast check"

      # The backlog is seldom zero on a busy daemon, but one that is keeping up gets back to where it was.
      - alert: DelaycastExportBacklog
        expr: >-
          min_over_time(delaycast_export_backlog_records[5m])
          > max_over_time(delaycast_export_backlog_records[5m] offset 6m)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.probe }}{{ with $labels.shard }} shard {{ . }}{{ end }} is falling behind in delivering to InfluxDB"

      - alert: DelaycastDataLost
        expr: >-
          increase(delaycast_export_dropped_total[15m]) > 0
          or increase(delaycast_export_rejected_total[15m]) > 0
          or increase(delaycast_store_dropped_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.probe }}{{ with $labels.shard }} shard {{ . }}{{ end }} has given up records; its log says why"

      - alert: DelaycastModelsAgeing
        expr: delaycast_training_age_samples > 20000
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "Training at {{ $labels.probe }}{{ with $labels.shard }} shard {{ . }}{{ end }} is not keeping up; raise forecast.training_cpu"
