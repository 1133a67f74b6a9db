# Copy to /etc/grafana/provisioning/dashboards/, and the files in dashboards/ to the path below.
apiVersion: 1
providers:
  - name: poolwatch
    folder: poolwatch
    type: file
    options:
      path: /var/lib/grafana/dashboards/poolwatch
