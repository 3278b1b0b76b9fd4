apiVersion: 1

datasources:
  - name: TBM InfluxDB
    uid: tbm-influxdb
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    user: grafana  # may only read
    isDefault: true
    jsonData:
      version: InfluxQL
      dbName: tbm
      httpMode: POST
      timeInterval: 10s
    secureJsonData:
      password: $__file{/run/secrets/influx_grafana}
