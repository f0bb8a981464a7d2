apiVersion: 1
providers:
  - name: delaycast
    folder: delaycast
    type: file
    options:
      path: /etc/grafana/dashboards
