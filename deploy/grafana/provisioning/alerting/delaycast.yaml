apiVersion: 1
groups:
  - name: events
    folder: delaycast
    interval: 30s
    rules:
      - uid: delaycast-condition
        title: A delaycast condition stands
        condition: standing
        for: 1m
        # No events at all is the best case.
        noDataState: OK
        execErrState: Error
        annotations:
          summary: "{{ $labels.condition }}: {{ $labels.target }} {{ $labels.direction }} from {{ $labels.probe }}"
        data:
          - refId: events
            datasourceUid: delaycast
            # The daemon repeats a condition at each minute's latest sample, so this must outlast the longest interval.
            relativeTimeRange: { from: 600, to: 0 }
            model:
              refId: events
              rawQuery: true
              resultFormat: time_series
              # A shift has no end.
              query: >-
                SELECT last("active") FROM "event" WHERE "condition" != 'shift' AND $timeFilter
                GROUP BY "probe", "target", "direction", "condition"
          - refId: latest
            datasourceUid: __expr__
            relativeTimeRange: { from: 0, to: 0 }
            model: { refId: latest, type: reduce, reducer: last, expression: events }
          - refId: standing
            datasourceUid: __expr__
            relativeTimeRange: { from: 0, to: 0 }
            model:
              refId: standing
              type: threshold
              expression: latest
              conditions:
                - evaluator: { type: gt, params: [0] }
