apiVersion: 1
providers:
  - name: tidegate
    type: file
    options: { path: /etc/grafana/dashboards }
