"""The shap package's own plots, from attributions computed elsewhere.

`values` and `rows` have a row a sample and a column an input. `unit` is that of the model's
output, such as "log-odds".
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import shap
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

from monitor.core.modelling import Matrix
from monitor.reports.style import MUTED, PAGE_WIDTH_IN, styled

MAX_POINTS = 2_000  # more only darken the plot
_FONT_SIZE = 9


def summary_plot(values: Matrix, rows: Matrix, names: Sequence[str], unit: str) -> Figure:
    """A beeswarm: every input's attributions, the most influential input on top."""
    with _canvas(PAGE_WIDTH_IN, 1.1 + 0.36 * len(names)) as figure:
        axes = figure.subplots()
        shap.plots.beeswarm(
            _thinned(values, rows, names),
            max_display=len(names),
            ax=axes,
            plot_size=None,
            s=8,
            axis_color=MUTED,
            color_bar_label="Value of the input",
            show=False,
        )
        axes.set_xlabel(f"SHAP value ({unit})")
    return figure


def dependence_plot(
    values: Matrix,
    rows: Matrix,
    names: Sequence[str],
    name: str,
    unit: str,
    colour_by: str | None = None,
) -> Figure:
    """Half a page wide: the attribution of the input `name` against its value."""
    with _canvas(PAGE_WIDTH_IN / 2, 2.6) as figure:
        explanation = _thinned(values, rows, names)
        axes = figure.subplots()
        colouring = {} if colour_by is None else {"color": explanation[:, colour_by]}
        shap.plots.scatter(
            explanation[:, name], ax=axes, dot_size=6, axis_color=MUTED, show=False, **colouring
        )
        axes.set_ylabel(f"SHAP value ({unit})")
    return figure


def waterfall_plot(
    values: Matrix, row: Matrix, names: Sequence[str], base: float, unit: str
) -> Figure:
    """One sample: how each input moves the output from `base`."""
    explanation = shap.Explanation(
        np.asarray(values), base_values=base, data=np.asarray(row), feature_names=list(names)
    )
    with _canvas(PAGE_WIDTH_IN, 3) as figure:
        shap.plots.waterfall(explanation, max_display=len(names), show=False)
        figure.axes[0].set_xlabel(unit, labelpad=18)
        figure.set_size_inches(PAGE_WIDTH_IN, 1.4 + 0.32 * len(names))
    return figure


@contextmanager
def _canvas(width_in: float, height_in: float) -> Iterator[Figure]:
    """shap draws through pyplot and jitters with NumPy's global generator: lend it both."""
    pyplot.switch_backend("agg")
    random_state = np.random.get_state()
    np.random.seed(0)
    with styled(), pyplot.rc_context({"axes.grid": False}):
        figure = pyplot.figure(figsize=(width_in, height_in))
        try:
            yield figure
            for label in figure.findobj(Text):
                label.set_fontsize(_FONT_SIZE)
            figure.tight_layout()
        finally:
            pyplot.close(figure)
            np.random.set_state(random_state)


def _thinned(values: Matrix, rows: Matrix, names: Sequence[str]) -> shap.Explanation:
    kept = np.linspace(0, len(rows) - 1, min(len(rows), MAX_POINTS)).astype(int)
    return shap.Explanation(values[kept], data=rows[kept], feature_names=list(names))
