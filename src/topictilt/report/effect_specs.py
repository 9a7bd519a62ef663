"""Vega-Lite specs for estimates with intervals, trends and scores."""

import json
import textwrap

from topictilt.explore.comparisons import Comparison
from topictilt.report.style import (
    HOLLOW,
    INK,
    MUTED,
    RATIO_AXIS,
    UNCLEAR,
    Spec,
    details,
    doublings,
    layered,
    listed,
    number,
    ratio_title,
    short,
    signposts,
    tabled,
    toned,
    zero_line,
)
from topictilt.report.word_specs import (
    LISTED_WORDS,
    ON_A_SIDE,
    WORD_DETAILS,
    association_detail,
    association_title,
    directions,
)

_PERCENT = {"format": ".1~%"}


def _interval(name: str, title: str, pattern: str, **more: tuple[str, str]) -> list[Spec]:
    ends = {"lower": ("95% from", pattern), "upper": ("95% to", pattern)}
    return details("label", name, estimate=(title, pattern), **ends, **more)


def _dots(x: Spec, shown: list[Spec], color: Spec) -> list[Spec]:
    """A dot and its interval on each row. A hollow dot may be chance, or some groups' habit."""
    prefix = x["field"].removesuffix("estimate")
    y = listed(shown[0]["field"])
    ends = {"x": {**x, "field": f"{prefix}lower"}, "x2": {"field": f"{prefix}upper"}}
    whole_row = {"type": "rule", "strokeWidth": 20, "opacity": 0, "cursor": "pointer"}
    dot = {"type": "point", "size": 55, "opacity": 1, "strokeWidth": 1.5, "aria": False}
    return [
        {
            "mark": {"type": "rule", "strokeWidth": 1.5, "opacity": 0.6, "aria": False},
            "encoding": {**ends, "y": y, "stroke": color},
        },
        {
            "mark": dot,
            "encoding": {"x": x, "y": y, "stroke": color, "fill": color, "fillOpacity": HOLLOW},
        },
        {"mark": whole_row, "encoding": {"y": y, "tooltip": shown}},
    ]


def _forest(sides: Comparison, x: Spec, shown: list[Spec]) -> Spec:
    return layered([zero_line("x"), *_dots(x, shown, toned(sides)), *signposts(sides)], shown)


def word_effects(sides: Comparison) -> Spec:
    spec = _forest(sides, number("log_estimate", ratio_title(sides), RATIO_AXIS), WORD_DETAILS)
    return spec | tabled(LISTED_WORDS, ON_A_SIDE, *doublings("estimate", "lower", "upper"))


def topic_effects(sides: Comparison) -> Spec:
    shown = _interval("Topic", "Percentage points", "+.1f", q_value=("q", ""))
    what = "the two gaps" if sides.kind == "interaction" else "share"
    return _forest(sides, number("estimate", f"difference in {what}, percentage points"), shown)


def changes(_: Comparison) -> Spec:
    shares = {"before": ("In the fit", ".1%"), "after": ("Now", ".1%")}
    shown = _interval("Topic", "Percentage points", "+.1f", **shares, q_value=("q", ""))
    x = number("estimate", "change in share, percentage points")
    return _forest(Comparison("", low="shrank", high="grew"), x, shown)


def importance(sides: Comparison) -> Spec:
    shown = _interval("Topic", *association_detail(sides), share=("Share", ".1%"))
    return _forest(directions(sides), number("estimate", association_title(sides)), shown)


def segments(sides: Comparison) -> Spec:
    shown = _interval("Segment", *association_detail(sides), documents=("Documents", ",.0f"))
    return _forest(directions(sides), number("estimate", association_title(sides)), shown)


def coefficients(sides: Comparison) -> Spec:
    shown = details("label", "Topic", estimate=("Coefficient", "+.3~r"))
    return _signed_bars(sides, "coefficient of the topic's share", shown)


def loadings(sides: Comparison) -> Spec:
    return _signed_bars(sides, "loading", details("term", "Term", estimate=("Loading", "+.3~r")))


def _signed_bars(sides: Comparison, title: str, shown: list[Spec]) -> Spec:
    position = {"x": number("estimate", title), "y": listed(shown[0]["field"])}
    bars = {
        "mark": {"type": "bar", "height": 12, "cursor": "pointer"},
        "encoding": {**position, "color": toned(sides), "tooltip": shown},
    }
    return layered([bars, zero_line("x"), *signposts(sides)], shown)


def separation(column: Comparison) -> Spec:
    shown = _interval("Topic", "Correlation", ".2f", explained=("Variation explained", ".1%"))
    x = number("estimate", f"correlation of wording with {short(column.covariate)}")
    color = {"condition": {"test": "datum.tone == 'unclear'", "value": UNCLEAR}, "value": INK}
    return layered([zero_line("x"), *_dots(x, shown, color)], shown)


def positions(sides: Comparison) -> Spec:
    more = {"observed": ("Recorded", ".3~f"), "documents": ("Documents", ",.0f")}
    shown = _interval("Group", "Position", ".3~f", **more)
    title = f"chance of {short(sides.high)}" if not sides.is_continuous else short(sides.covariate)
    axis = {"format": "~f", **_scale_labels(sides)} if sides.is_continuous else _PERCENT
    x = number("estimate", f"{title}, judging by the text", axis, zero=False)
    color = toned(sides)
    color["scale"] = {"domain": ["low", "high"], "range": list(sides.colors)}
    return layered([*_dots(x, shown, color), *signposts(sides)], shown)


def levels(column: Comparison) -> Spec:
    shown = _interval("Level", "Share", ".1%")
    x = number("estimate", f"share of the text, by {short(column.covariate)}", _PERCENT)
    return layered(_dots(x, shown, {"value": INK}), shown)


def _scale_labels(column: Comparison) -> Spec:
    """An axis with a scale's labels at its points, in lines short enough to stand side by side."""
    if not column.ticks:
        return {}
    points = [point for point, _ in column.ticks]
    labels = json.dumps([textwrap.wrap(label, 12, max_lines=3) for _, label in column.ticks])
    return {"values": points, "labelExpr": f"{labels}[indexof({points}, datum.value)]"}


def trend(column: Comparison) -> Spec:
    shown = _interval("At", "Share", ".1%")
    axis: Spec = {"grid": False, "ticks": True, "format": "~f", **_scale_labels(column)}
    x = number("value", short(column.covariate), axis, zero=False, nice=False)
    if column.kind == "date":
        x = {"field": "value", "type": "temporal", "scale": {"type": "utc"}}
        x["axis"] = {"title": short(column.covariate), "grid": False, "ticks": True, "tickCount": 5}
    y = number("estimate", "share of the text", _PERCENT)
    band = {"x": x, "y": {**y, "field": "lower"}, "y2": {"field": "upper"}}
    layers: list[Spec] = [
        {"mark": {"type": "area", "color": INK, "opacity": 0.12, "aria": False}, "encoding": band},
        {"mark": {"type": "line", "color": INK, "aria": False}, "encoding": {"x": x, "y": y}},
        {
            "mark": {"type": "circle", "color": INK, "size": 200, "opacity": 0},
            "encoding": {"x": x, "y": y, "tooltip": shown},
        },
    ]
    return layered(layers, shown, height=230)


def _bars(field: str, title: str, shown: list[Spec], color: Spec, **scale: Spec) -> Spec:
    x = number(field, title, _PERCENT, nice=False, **scale)
    position = {"y": listed("label"), "tooltip": shown}
    text = {"field": field, "type": "quantitative", "format": ".1%"}
    layers: list[Spec] = [
        {"mark": {"type": "bar", "height": 12}, "encoding": {**position, "x": x, "color": color}},
        {
            "transform": [{"calculate": f"max(datum.{field}, 0)", "as": "end"}],
            "mark": {"type": "text", "align": "left", "dx": 5, "color": MUTED, "aria": False},
            "encoding": {**position, "x": {"field": "end", "type": "quantitative"}, "text": text},
        },
    ]
    return layered(layers, shown, padding={"left": 5, "top": 5, "right": 30, "bottom": 5})


def topic_shares(_: Comparison) -> Spec:
    shown = details("label", "Topic", share=("Share", ".1%"))
    return _bars("share", "share of all text", shown, {"value": MUTED})


def scores(column: Comparison) -> Spec:
    if column.kind == "category":
        field, title = "accuracy", "documents labelled correctly"
        measures = {"accuracy": ("Accuracy", ".1%"), "log_loss": ("Log loss", ".3f")}
    else:
        field, title = "r2", "variation explained (R²)"
        units = "from 0 to 1" if column.is_binary else column.units
        measures = {"r2": ("R²", ".1%"), "mae": (f"Mean error, {units}", ",.3~r")}
    shown = details("label", "Method", **measures, documents=("Documents", ",.0f"))
    ours = {"test": "datum.method == 'default predictor'", "value": INK}
    color = {"condition": ours, "value": "#aab1ba"}
    return _bars(field, title, shown, color, domain={"unionWith": [0, 1]})


def calibration(column: Comparison) -> Spec:
    titles = ["stated confidence", "share labelled correctly"]
    if column.kind != "category":
        titles = [f"{word} {short(column.covariate)}" for word in ("predicted", "recorded")]
    shown = details(
        "bin",
        "Bin",
        predicted=("Predicted", ".3~f"),
        observed=("Recorded", ".3~f"),
        documents=("Documents", ",.0f"),
    )
    x = number("predicted", titles[0], {"format": "~f", **_scale_labels(column)}, zero=False)
    y = number("observed", titles[1], {"format": "~f", **_scale_labels(column)}, zero=False)
    layers = [
        {
            "mark": {"type": "line", "color": "#aab1ba", "strokeDash": [4, 4], "aria": False},
            "encoding": {"x": x, "y": {**y, "field": "predicted"}},
        },
        {
            "mark": {"type": "circle", "color": INK, "size": 55, "opacity": 1},
            "encoding": {"x": x, "y": y, "tooltip": shown},
        },
    ]
    return layered(layers, shown, height=230)


def _fit_curve(field: str, title: str, fit: str) -> tuple[Spec, list[Spec]]:
    shown = details(field, title.capitalize(), log_likelihood=("Log likelihood", ",.6~r"))
    axis = {"labelExpr": "datum.value % 1 ? '' : datum.label", "format": "d", "grid": False}
    x = number(field, title, axis, zero=False)
    y = number("log_likelihood", fit, zero=False)
    mark = {"type": "line", "color": INK, "strokeWidth": 1.5, "point": {"color": INK, "size": 18}}
    return {"mark": mark, "encoding": {"x": x, "y": y, "tooltip": shown}}, shown


def convergence(_: Comparison) -> Spec:
    curve, shown = _fit_curve("step", "pass", "log likelihood")
    return layered([curve], shown, height=230)


def topic_search(_: Comparison) -> Spec:
    curve, shown = _fit_curve("topics", "number of topics", "held-out log likelihood")
    ring = {"type": "point", "size": 260, "color": INK, "aria": False}
    chosen = {**curve, "transform": [{"filter": "datum.chosen"}], "mark": ring}
    more = details("", "", error=("Held-out error", ".3~r"), coherence=("Coherence", ".3~r"))[1:]
    return layered([curve, chosen], shown + more, height=230)
