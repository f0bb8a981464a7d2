apiVersion: 1
datasources:
  - name: delaycast
    uid: delaycast
    type: influxdb
    access: proxy
    isDefault: true
    url: http://influxdb:8086
    basicAuth: true
    basicAuthUser: grafana
    jsonData:
      version: InfluxQL
      dbName: delaycast
      httpMode: GET
    secureJsonData:
      basicAuthPassword: $__file{/run/secrets/influxdb_reader}
