apiVersion: 1
groups:
  - name: events
    folder: delaycast
    interval: 30s
    rules:
      - uid: delaycast-condition
        title: A delaycast incident is open
        condition: open
        # The daemon has already waited for its hold.
        for: 0s
        # No incidents at all is the best case.
        noDataState: OK
        execErrState: Error
        annotations:
          summary: "{{ $labels.kind }}: {{ $labels.target }} {{ $labels.direction }} from {{ $labels.probe }}"
        data:
          - refId: incidents
            datasourceUid: delaycast
            # The daemon repeats an open incident every minute, so the alert also ends when the daemon goes.
            relativeTimeRange: { from: 300, to: 0 }
            model:
              refId: incidents
              rawQuery: true
              resultFormat: time_series
              query: >-
                SELECT last("active") FROM "incident" WHERE $timeFilter
                GROUP BY "probe", "target", "direction", "kind"
          - refId: latest
            datasourceUid: __expr__
            relativeTimeRange: { from: 0, to: 0 }
            model: { refId: latest, type: reduce, reducer: last, expression: incidents }
          - refId: open
            datasourceUid: __expr__
            relativeTimeRange: { from: 0, to: 0 }
            model:
              refId: open
              type: threshold
              expression: latest
              conditions:
                - evaluator: { type: gt, params: [0] }
      - uid: delaycast-shards
        title: A delaycast shard is silent
        condition: short
        # Longer than a restart, and than the start of each minute, when not all have reported yet.
        for: 5m
        # A daemon that is no shard has no rows here.
        noDataState: OK
        execErrState: Error
        annotations:
          summary: "Not all shards of {{ $labels.probe }} report; the health dashboard lists those that do"
        data:
          - refId: reporting
            datasourceUid: delaycast
            # So long, to keep a site in view after all its shards have gone.
            relativeTimeRange: { from: 21600, to: 0 }
            model:
              refId: reporting
              rawQuery: true
              resultFormat: time_series
              query: >-
                SELECT sum("share") FROM (SELECT 1.0 / last("shards") AS "share" FROM "health" WHERE $timeFilter
                GROUP BY time(1m), "probe", "shard" fill(none)) WHERE $timeFilter GROUP BY time(1m), "probe" fill(0)
          - refId: latest
            datasourceUid: __expr__
            relativeTimeRange: { from: 0, to: 0 }
            model: { refId: latest, type: reduce, reducer: last, expression: reporting }
          - refId: short
            datasourceUid: __expr__
            relativeTimeRange: { from: 0, to: 0 }
            model:
              refId: short
              type: threshold
              expression: latest
              conditions:
                - evaluator: { type: lt, params: [0.9999] }
