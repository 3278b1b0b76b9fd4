"""The attitude report's own charts."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from monitor.core.modelling import Matrix
from monitor.reports.style import ALARM, BLUE, GREY, INK, PURPLE, TEAL, new_figure, styled
from monitor.training.attitude.study import Study

_STRONG_CORRELATION = 0.6


@styled()
def correlation_chart(correlations: Matrix, labels: Sequence[str]) -> Figure:
    figure = new_figure(1.6 + 0.27 * len(labels))
    axes = figure.subplots()
    axes.pcolormesh(correlations, cmap="RdBu_r", vmin=-1, vmax=1)
    middles = np.arange(len(labels)) + 0.5
    axes.set_xticks(middles, labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(middles, labels)
    axes.invert_yaxis()
    axes.grid(visible=False)
    for row, column in np.argwhere(~np.isnan(correlations)):
        value = correlations[row, column]
        colour = "white" if abs(value) > _STRONG_CORRELATION else INK
        place = (column + 0.5, row + 0.5)
        axes.text(*place, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=7)
    return figure


@styled()
def predicted_chart(study: Study, titles: dict[str, str]) -> Figure:
    figure = new_figure(2.7)
    measured = study.held_out.scores
    panels = figure.subplots(1, len(study.contenders), sharex=True, sharey=True)
    for axes, (name, contender) in zip(panels, study.contenders.items(), strict=True):
        axes.scatter(measured, contender.predictions, s=4, alpha=0.3, linewidths=0, rasterized=True)
        axes.axline((100, 100), slope=1, color=GREY, linewidth=0.8)
        axes.set(title=f"{titles[name]}: R² {contender.held_out.r2:z.2f}", xlabel="Measured score")
    panels[0].set_ylabel("Predicted score")
    return figure


@styled()
def ring_chart(
    study: Study, rings: Sequence[int], deviations_mm: Sequence[float], alarm_score: float
) -> Figure:
    has_deviation = not np.isnan(deviations_mm).all()
    figure = new_figure(3.8 if has_deviation else 2.5)
    panels = figure.subplots(1 + has_deviation, sharex=True, squeeze=False)[:, 0]
    lines = (
        (study.windows, study.windows.scores, "Measured", BLUE),
        (study.held_out, study.chosen.predictions, "Predicted, held out", TEAL),
    )
    for windows, values, label, colour in lines:
        by_ring = np.full(len(rings), np.nan)
        positions, means = windows.ring_means(values)
        by_ring[positions] = means
        panels[0].plot(by_ring, marker=".", markersize=3, linewidth=1, color=colour, label=label)
    panels[0].axhline(alarm_score, color=ALARM, linewidth=0.8, linestyle="--", label="Alarm level")
    panels[0].set_ylabel("Score")
    figure.legend(loc="outside upper right", ncols=3)
    if has_deviation:
        panels[1].plot(deviations_mm, marker=".", markersize=3, linewidth=1, color=PURPLE)
        panels[1].set_ylabel("Deviation (mm)")
    bottom = panels[-1]
    bottom.set_xlabel("Ring")
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    bottom.xaxis.set_major_formatter(
        FuncFormatter(lambda at, _: str(rings[int(at)]) if 0 <= at < len(rings) else "")
    )
    return figure
