from deploy.grafana.generator.boards import dashboard_files
from deploy.grafana.generator.frame import DASHBOARD_FOLDER

for name, content in dashboard_files().items():
    (DASHBOARD_FOLDER / name).write_text(content, encoding="utf-8")
