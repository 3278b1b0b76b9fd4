"""Writes a study's model, report.json and report.html."""

import json
from pathlib import Path

import numpy as np
from markupsafe import Markup

from monitor.messages import text
from monitor.models.files import save_model
from monitor.reports.page import figure_html, render_page
from monitor.reports.shap_plots import dependence_plot, summary_plot
from monitor.training.cutter import charts
from monitor.training.cutter.control import MAX_P_VALUE
from monitor.training.cutter.inputs import columns_of
from monitor.training.cutter.row_split import TUNED
from monitor.training.cutter.search import RANGES
from monitor.training.cutter.study import Study
from monitor.training.cutter.summary import cautions, conclusion, figures

_DEPENDENCE_PLOT_COUNT = 4


def write_results(study: Study, machine: str, out: Path) -> Path:
    """Returns the model's path."""
    report = figures(study)
    level = "attention" if cautions(study) else "good"
    page = render_page(
        "monitor.training.cutter:report.html",
        machine=machine,
        study=study,
        report=report,
        level="alarm" if study.objection else level,
        conclusion=conclusion(study),
        charts=_charts(study),
        shap=_shap_charts(study),
        ranges=RANGES,
        max_p_value=MAX_P_VALUE,
    )
    (out / "report.html").write_text(page, encoding="utf-8")
    (out / "report.json").write_text(json.dumps(report, indent=1), encoding="utf-8")
    return save_model(out, study.model.text)


def _charts(study: Study) -> dict[str, Markup]:
    held_out, split = study.held_out, study.row_split
    cycle_models = held_out.presets[study.site.input_set] | {TUNED: held_out.predictions}
    watched = {"Site model, held out": held_out.watched, "Starter model": study.starter}
    drawn = {
        "drive": charts.drive_chart(study.recording, watched),
        "control": charts.control_chart(study.control),
        "held-out ROC curves": charts.roc_chart(cycle_models, "Held-out cycles"),
        "random-row ROC curves": charts.roc_chart(split.models, "Random rows (optimistic)"),
        "held-out confusion": charts.confusion_chart(cycle_models),
        "random-row confusion": charts.confusion_chart(split.models),
        "cleaning": charts.cleaning_chart(split),
        "held-out search": charts.search_chart(
            {TUNED: study.site.search}, "The saved model's search", accuracy=False
        ),
        "random-row search": charts.search_chart(split.searches, "Random rows", accuracy=True),
    }
    return {name: figure_html(figure, f"Chart: {name}") for name, figure in drawn.items()}


def _shap_charts(study: Study) -> list[Markup]:
    """The summary plot, then the dependence plots of the weightiest inputs."""
    inputs = study.model.card.inputs
    rows = study.recording.rows[study.recording.labelled][:, columns_of(study.site.names)]
    values = study.model.explain(rows)
    names = [f"{text(f'input.{item.name}')} ({item.unit})" for item in inputs]
    weightiest = np.argsort(-np.abs(values).mean(axis=0))[:_DEPENDENCE_PLOT_COUNT]
    return [
        figure_html(summary_plot(values, rows, names, "log-odds"), "SHAP summary"),
        *(
            figure_html(dependence_plot(values, rows, names, name, "log-odds"), f"SHAP of {name}")
            for name in (names[column] for column in weightiest)
        ),
    ]
