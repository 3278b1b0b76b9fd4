"""The dashboards as code. `python -m deploy.grafana.generator` rewrites their JSON."""
