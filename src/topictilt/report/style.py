"""The parts that Vega-Lite specs share.

Specs are plain dicts, because importing Altair and validating would take longer than the page.
Users' text enters only as a literal value or as data, never in an expression or a field's name.
"""

from dataclasses import replace
from typing import Any

from topictilt.explore.comparisons import Comparison

Spec = dict[str, Any]

INK, MUTED, UNCLEAR, FAINT = "#22272e", "#5b6470", "#737b86", "#dfe3e8"
CONFIG: Spec = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None, "step": 23},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": "#eceef1",
        "labelColor": MUTED,
        "labelFontSize": 11,
        "labelPadding": 6,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "axisQuantitative": {"tickCount": 5},
    "axisYDiscrete": {"labelColor": INK, "labelFontSize": 12.5, "labelLimit": 215},
    "title": {"anchor": "start", "color": INK, "subtitleColor": MUTED, "offset": 12},
}
# Ratios lie on a doubling scale, and read as "4×" on both sides of "same".
RATIO_AXIS: Spec = {
    "labelExpr": "datum.value == 0 ? 'same' : format(pow(2, abs(datum.value)), "
    "abs(datum.value) < 1 ? '.2~f' : abs(datum.value) < 3 ? '.1~f' : ',.0f') + '×'"
}
_IS_WEAK = "datum.tone == 'unclear' || datum.texts_only || datum.fragile"
HOLLOW: Spec = {"condition": {"test": _IS_WEAK, "value": 0}, "value": 1}  # a dot's fill
FARTHEST = 6  # doublings. A word that one side hardly uses would otherwise crowd the others.
ONCE: Spec = {"values": [{}]}
_LONGEST_SIDE = 26
# A tiny q-value would print as 0.
_Q_AS_TEXT: Spec = {
    "calculate": "!isValid(datum.q_value) ? '' : datum.q_value < 0.001 ? '<0.001' : "
    "format(datum.q_value, '.2~r')",
    "as": "q",
}


def short(label: str) -> str:
    return label if len(label) <= _LONGEST_SIDE else label[: _LONGEST_SIDE - 1] + "…"


def number(field: str, title: str | None = None, axis: Spec | None = None, **scale: Any) -> Spec:
    """A quantitative position."""
    axis = {"title": title, **(axis or {})}
    return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


def listed(field: str) -> Spec:
    """A row for each value, in the order of `place`."""
    sort = {"field": "place", "op": "min"}
    return {"field": field, "type": "nominal", "sort": sort, "axis": {"title": None}}


def toned(sides: Comparison, otherwise: str = UNCLEAR) -> Spec:
    scale = {"domain": ["low", "high", "unclear"], "range": [*sides.colors, otherwise]}
    return {"field": "tone", "type": "nominal", "scale": scale, "legend": None}


def details(name: str, title: str, **numbers: tuple[str, str]) -> list[Spec]:
    """What a tooltip and a figure's table show: a name, then fields with a title and format."""
    return [
        {"field": name, "type": "nominal", "title": title},
        *(
            {"field": "q", "type": "nominal", "title": heading}
            if field == "q_value"
            else {"field": field, "type": "quantitative", "title": heading, "format": pattern}
            for field, (heading, pattern) in numbers.items()
        ),
    ]


def doublings(*fields: str) -> list[Spec]:
    """Transforms that put ratios on the doubling scale, as `log_FIELD`."""
    return [
        {"calculate": f"isValid(datum.{f}) ? log(datum.{f}) / LN2 : null", "as": f"log_{f}"}
        for f in fields
    ]


def zero_line(channel: str) -> Spec:
    mark = {"type": "rule", "color": "#aab1ba", "aria": False}
    return {"data": ONCE, "mark": mark, "encoding": {channel: {"datum": 0}}}


def corner(text: str, color: str, right: bool = False, **place: Any) -> Spec:
    """A side's name, by default above a top corner of the plot."""
    edge = {"x": "width", "align": "right"} if right else {"x": 0, "align": "left"}
    font = {"fontSize": 12, "fontWeight": "bold", "color": color}
    mark = {"type": "text", "text": text, "y": 0, "dy": -12, **edge, **font, **place}
    return {"data": ONCE, "mark": mark}


def ratio_title(sides: Comparison, against: str = "") -> str:
    if sides.kind == "interaction":
        return "ratio of the two gaps"
    return f"times as often as {short(against)}" if against else "times as often"


def signposts(sides: Comparison) -> list[Spec]:
    low, high = sides.colors
    if sides.kind == "date":  # There is no room for the years.
        sides = replace(sides, low="earlier", high="later")
    half = {"expr": "width / 2 - 4"}
    return [
        corner(f"← {sides.low}", low, limit=half),
        corner(f"{short(sides.high)} →", high, right=True, limit=half),
    ]


def tabled(shown: list[Spec], *transforms: Spec) -> Spec:
    """A figure's transforms, and the fields that the page lists as its table."""
    has_q = any(column["field"] == "q" for column in shown)
    return {"transform": [*[_Q_AS_TEXT] * has_q, *transforms], "usermeta": {"table": shown}}


def layered(layers: list[Spec], shown: list[Spec], *transforms: Spec, **more: Any) -> Spec:
    """A whole figure."""
    autosize = {"type": "fit-x", "contains": "padding"}
    return {
        "layer": layers,
        "width": 560,
        "autosize": autosize,
        **tabled(shown, *transforms),
        **more,
    }
