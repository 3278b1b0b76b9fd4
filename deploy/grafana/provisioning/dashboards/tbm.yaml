apiVersion: 1

providers:
  - name: tbm-monitor
    folder: TBM monitor
    type: file
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards
