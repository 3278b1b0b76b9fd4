"""The charts of the training report."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import roc_curve

from monitor.core.channels import SPEED
from monitor.reports.style import (
    ALARM,
    BLUE,
    GOOD,
    GREY,
    INK,
    PAGE_WIDTH_IN,
    SKY,
    new_figure,
    styled,
)
from monitor.training.cutter.alarms import Watched
from monitor.training.cutter.classifiers import Predictions
from monitor.training.cutter.control import Control
from monitor.training.cutter.recording import Recording, spread
from monitor.training.cutter.row_split import TUNED, RowSplit
from monitor.training.cutter.search import Search

_HALF_WIDTH_IN = PAGE_WIDTH_IN / 2
_MAX_POINTS = 5_000
_MAX_COUNTS_WRITTEN = 45


@styled()
def drive_chart(recording: Recording, watched: Mapping[str, Watched]) -> Figure:
    """A panel a model: its probability ring by ring, its alarms, and the inspections."""
    figure = new_figure(1.75 * len(watched) + 0.5)
    panels = figure.subplots(len(watched), sharex=True, squeeze=False)[:, 0]
    rings, ring_of_step = np.unique(recording.ring, return_inverse=True)
    inspections = [f.inspection for f in next(iter(watched.values())).scorecard.findings]
    for axes, (title, result) in zip(panels, watched.items(), strict=True):
        means = np.bincount(ring_of_step, result.probability) / np.bincount(ring_of_step)
        alarmed = np.bincount(ring_of_step, result.alarm) > 0
        axes.bar(rings[~alarmed], means[~alarmed], 1, color=SKY, label="Mean of a ring")
        axes.bar(rings[alarmed], means[alarmed], 1, color=ALARM, label="In alarm")
        for found in inspections:
            colour = INK if found.abnormal_cutters else GOOD
            axes.axvline(found.ring + 0.5, ymax=0.86, color=colour, linewidth=0.7, linestyle=":")
            if len(inspections) <= _MAX_COUNTS_WRITTEN:
                count = str(found.abnormal_cutters)
                axes.text(found.ring + 0.5, 1.04, count, color=colour, ha="center", size=8)
        axes.set(title=title, ylim=(0, 1.17), yticks=[0, 0.5, 1], ylabel="Probability")
        axes.margins(x=0.01)
    panels[-1].set_xlabel("Ring")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


@styled()
def control_chart(control: Control) -> Figure:
    figure = new_figure(1.9)
    axes = figure.subplots()
    axes.hist(control.shuffled_aucs, np.linspace(0, 1, 51).tolist(), color=GREY, label="Shuffled")
    axes.axvline(control.auc, color=BLUE, linewidth=2, label="True labels")
    axes.set(xlabel="AUC on held-out runs of rings", ylabel="Shuffles", xlim=(0, 1.01))
    axes.legend(loc="upper left")
    return figure


@styled()
def roc_chart(models: Mapping[str, Predictions], title: str) -> Figure:
    figure = new_figure(3.0, _HALF_WIDTH_IN)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, linestyle=":")
    for name, found in models.items():
        if found.abnormal.any() and not found.abnormal.all():
            false_rate, true_rate, _ = roc_curve(found.abnormal, found.scores)
            axes.plot(false_rate, true_rate, label=name, color=INK if name == TUNED else None)
    axes.set(title=title, xlabel="False positive rate", ylabel="True positive rate")
    axes.legend(loc="lower right", fontsize=8)
    return figure


@styled()
def confusion_chart(models: Mapping[str, Predictions]) -> Figure:
    figure = new_figure(1.75)
    panels = figure.subplots(1, len(models), sharey=True)
    for axes, (name, found) in zip(panels, models.items(), strict=True):
        counts = np.array(found.confusion)
        shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", c=colour)
        axes.set_xticks([0.5, 1.5], ["normal", "abnormal"], size=8)
        axes.set_yticks([0.5, 1.5], ["normal", "abnormal"], size=8, rotation=90, va="center")
        axes.set(title=name, ylim=(2, 0), xlabel="Predicted")
        axes.grid(visible=False)
    panels[0].set_ylabel("Found")
    return figure


@styled()
def cleaning_chart(split: RowSplit) -> Figure:
    figure = new_figure(2.2)
    before, after = figure.subplots(1, 2, sharey=True)
    shown = spread(len(split.kept), _MAX_POINTS)
    speeds, kept = split.training_rows[shown, split.names.index(SPEED)], split.kept[shown]
    for axes in (before, after):
        axes.scatter(shown[kept], speeds[kept], 2, BLUE, linewidths=0, rasterized=True)
        axes.set_xlabel("Training row")
        axes.xaxis.set_major_locator(MaxNLocator(5))
    before.scatter(shown[~kept], speeds[~kept], 3, ALARM, linewidths=0, rasterized=True)
    before.set(title="Before (red: dropped)", ylabel="Advance speed (mm/min)")
    after.set_title("After")
    return figure


@styled()
def search_chart(searches: Mapping[str, Search], title: str, *, accuracy: bool) -> Figure:
    """Each trial, and the best so far. Scores are accuracies, or else log losses negated."""
    figure = new_figure(2.5, _HALF_WIDTH_IN)
    axes = figure.subplots()
    sign = 1 if accuracy else -1
    for name, search in searches.items():
        seconds = [trial.elapsed_s for trial in search.trials]
        scores = np.array([trial.score for trial in search.trials])
        best = sign * np.maximum.accumulate(scores)
        (line,) = axes.step(seconds, best, where="post", label=name)
        axes.scatter(seconds, sign * scores, 9, line.get_color(), alpha=0.5, linewidths=0)
    axes.set(title=title, xlabel="Seconds", ylabel="Accuracy" if accuracy else "Log loss")
    if accuracy:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if len(searches) > 1:
        axes.legend(loc="lower right", fontsize=8)
    return figure
