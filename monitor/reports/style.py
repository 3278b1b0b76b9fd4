"""The look that every chart shares."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure

INK = "#1c2733"
MUTED = "#5d6b7a"
RULE = "#d9dfe6"
# Series colours that stay apart for colour-blind readers. Red and amber are kept for trouble.
BLUE = "#1f5f9e"
TEAL = "#3aa59a"
PURPLE = "#8a5fb0"
SKY = "#8fbfe6"
GREY = "#9aa6b2"
GOOD = "#1e7a46"
ATTENTION = "#d98a00"
ALARM = "#c22f2f"

PAGE_WIDTH_IN = 7.2  # A4 less its margins

_SETTINGS = {
    "font.size": 9,
    "text.color": INK,
    "figure.dpi": 100,
    "savefig.dpi": 160,
    "axes.prop_cycle": cycler(color=[BLUE, TEAL, PURPLE, SKY, GREY]),
    "axes.edgecolor": GREY,
    "axes.labelcolor": MUTED,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, so the reader's browser supplies the fonts
    "svg.hashsalt": "tbm-monitor",  # the same chart gives the same bytes
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw inside this, or decorate the drawing function with `@styled()`."""
    with matplotlib.style.context(_SETTINGS, after_reset=True), warnings.catch_warnings():
        # Matplotlib's font has no Chinese, but in SVG it only measures the text.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def new_figure(height_in: float = 2.8, width_in: float = PAGE_WIDTH_IN) -> Figure:
    """A figure that needs no screen and that pyplot does not keep alive."""
    return Figure(figsize=(width_in, height_in), layout="constrained")
