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
