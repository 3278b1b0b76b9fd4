"""Self-contained, printable HTML pages: one look for every report."""

import re
from functools import cache, partial
from importlib.metadata import version
from importlib.resources import files
from io import StringIO
from math import isfinite

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from monitor.messages import Language, text
from monitor.reports.style import styled

ABSENT = "–"
_HTML_LANGUAGES = {"en": "en", "zh": "zh-Hans"}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def render_page(template: str, language: Language = "en", /, **context: object) -> str:
    """`template` is "package:name.html", a file in that package's templates folder."""
    return _environment(language).get_template(template).render(context)


@styled()
def figure_html(figure: Figure, alt: str) -> Markup:
    """Inline SVG. Draw thousands of points with `rasterized=True` to keep the page small."""
    drawing = StringIO()
    figure.savefig(drawing, format="svg", metadata=_NO_METADATA, bbox_inches="tight")
    attributes, _, body = drawing.getvalue().partition("<svg ")[2].partition(">")
    width_pt, height_pt = re.findall(r'viewBox="0 0 (\S+) (\S+)"', attributes)[0]
    # Every figure names its groups alike, and ids must be unique in a page.
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    opening = Markup('<svg role="img" aria-label="{0}" viewBox="0 0 {1} {2}" width="{3:.0f}pt">')
    return opening.format(alt, width_pt, height_pt, float(width_pt) * 1.15) + Markup(body)


def number(value: float | None, digits: int = 0) -> str:
    if value is None or not isfinite(value):
        return ABSENT
    return f"{value:z,.{digits}f}".replace("-", "−")


def percent(share: float | None, digits: int = 0) -> str:
    if share is None or not isfinite(share):
        return ABSENT
    return f"{number(100 * share, digits)}%"


@cache
def _environment(language: Language) -> Environment:
    environment = Environment(
        loader=FunctionLoader(_read_template),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent)
    environment.globals.update(
        t=partial(_translate, language),
        language=language,
        html_language=_HTML_LANGUAGES[language],
        product_version=version("tbm-monitor"),
    )
    return environment


def _translate(language: Language, key: str, /, **values: object) -> str:
    return text(key, language, **values)


def _read_template(name: str) -> str:
    package, _, file_name = name.partition(":")
    return files(package).joinpath("templates", file_name).read_text(encoding="utf-8")
