"""Vega-Lite specs for figures that are made of words."""

from dataclasses import replace

from topictilt.explore.comparisons import Comparison
from topictilt.report.labels import LABEL_GAP, LABEL_SIZE, PLOT_HEIGHT, PLOT_PADDING
from topictilt.report.style import (
    FAINT,
    FARTHEST,
    HOLLOW,
    INK,
    MUTED,
    RATIO_AXIS,
    UNCLEAR,
    Spec,
    corner,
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

WORD_DETAILS = details(
    "term",
    "Term",
    estimate=("Rate ratio", ",.3~r"),
    lower=("95% from", ",.3~r"),
    upper=("95% to", ",.3~r"),
    q_value=("q", ""),
    documents=("Documents", ",.0f"),
)
# The page names the side in the table.
LISTED_WORDS = [WORD_DETAILS[0], {"field": "side", "title": "Side"}, *WORD_DETAILS[1:]]
_SLANT: Spec = {"expr": "datum.texts_only ? 'italic' : 'normal'"}
ON_A_SIDE: Spec = {"filter": "datum.side != 'neutral'"}


def panels(sides: Comparison) -> Spec:
    """Figure 1 of the IRTM paper. Each word has a line to itself, so none can overlap."""
    low, high = sides.colors
    return {
        **tabled(
            LISTED_WORDS,
            {"calculate": "datum.estimate > 0 ? log(datum.estimate) / LN2 : 0", "as": "tilt"},
            {"calculate": f"clamp(datum.tilt, -{FARTHEST}, {FARTHEST})", "as": "tilt"},
            {"joinaggregate": [{"op": "max", "field": "probability", "as": "most"}]},
            {"calculate": "12 + 12 * sqrt(datum.probability / datum.most || 0)", "as": "size"},
        ),
        "concat": [
            _panel("low", sides.low, low, ratio_title(sides, sides.high)),
            _panel("neutral", "Neutral", INK, "tilt to either side"),
            _panel("high", sides.high, high, ratio_title(sides, sides.low)),
        ],
        "columns": 3,
        "spacing": 24,
        "resolve": {"scale": {"x": "independent", "y": "shared"}},
    }


def side_panels(sides: Comparison) -> Spec:
    spec = panels(sides)
    return {**spec, "concat": spec["concat"][::2], "columns": 2}


def _panel(side: str, title: str, color: str, axis_title: str) -> Spec:
    # A word is centred on its tilt, unless that would push it over the panel's edge.
    at, width = f"scale('{side}_x', datum.tilt)", f"range('{side}_x')[1]"
    half = f"min(datum.ems * datum.size, {width}) / 2"
    always = [-2, 2] if side == "neutral" else [0, 0]
    beyond = {"low": "datum.value > 0", "neutral": "false", "high": "datum.value < 0"}[side]
    axis = {
        "labelExpr": f"{beyond} || abs(datum.value) > {FARTHEST} ? '' : "
        f"({RATIO_AXIS['labelExpr']}) + (abs(datum.value) == {FARTHEST} ? '+' : '')",
        "gridColor": "white",
        "gridWidth": 1.5,
        "tickCount": 4,
    }
    words = {
        "transform": [{"filter": f"datum.side == '{side}'"}],
        "mark": {
            "type": "text",
            "cursor": "pointer",
            "dx": {"expr": f"clamp({at}, {half}, {width} - {half}) - {at}"},
            "limit": {"expr": width},
            "fontStyle": _SLANT if side != "neutral" else "normal",
        },
        "encoding": {
            "x": number("tilt", axis_title, axis, domain={"unionWith": always}, padding=44),
            "y": {"field": "line", "type": "ordinal", "axis": None},
            "text": {"field": "term"},
            "description": {"field": "term"},
            "size": {"field": "size", "type": "quantitative", "scale": None},
            "color": {
                "condition": {"test": "datum.tone == 'unclear'", "value": UNCLEAR},
                "value": color,
            },
            "tooltip": WORD_DETAILS,
        },
    }
    # Its count of zero words also puts this on the first line.
    nothing = {
        "transform": [
            {"calculate": f"datum.side == '{side}' ? 1 : 0", "as": "here"},
            {"aggregate": [{"op": "sum", "field": "here", "as": "words"}]},
            {"filter": "datum.words == 0"},
        ],
        "mark": {"type": "text", "text": "No word is listed for this side", "color": MUTED},
        "encoding": {"y": {"field": "words", "type": "ordinal", "axis": None}},
    }
    heading = {"text": title, "color": color, "fontSize": 15, "anchor": "middle", "offset": 6}
    return {
        "name": side,
        "title": {**heading, "frame": "group", "limit": 280},
        "width": 280,
        "height": {"step": 28},
        "view": {"fill": color, "fillOpacity": 0.06, "cornerRadius": 6},
        "layer": [words, nothing],
    }


def split(sides: Comparison) -> Spec:
    """Each word's uses in a topic, divided between the sides: Table 3 of the IRTM paper."""
    shown = details(
        "term", "Term", percent_low=("% on the left", ".0f"), percent_high=("% on the right", ".0f")
    )
    scale = number("percent_low", "% of the word's uses in this topic", domain=[0, 100])
    layers: list[Spec] = []
    for side, color, end in zip(("low", "high"), sides.colors, (0, 100), strict=True):
        position = {"y": listed("term"), "tooltip": shown}
        inward = {"align": "right", "dx": -4} if end else {"align": "left", "dx": 4}
        layers += [
            {
                "mark": {"type": "bar", "color": color, "height": 15, "cursor": "pointer"},
                "encoding": {**position, "x": scale, "x2": {"datum": end}},
            },
            {
                "transform": [{"filter": f"datum.percent_{side} >= 12"}],
                "mark": {"type": "text", "color": "white", "aria": False, **inward},
                "encoding": {
                    **position,
                    "x": {"datum": end},
                    "text": {"field": f"percent_{side}", "type": "quantitative", "format": ".0f"},
                },
            },
        ]
    layers = [{**layer, "transform": [ON_A_SIDE, *layer.get("transform", [])]} for layer in layers]
    neutral = {
        "transform": [{"filter": "datum.side == 'neutral'"}],
        "mark": {"type": "rule", "color": INK, "strokeDash": [4, 3], "aria": False},
        "encoding": {"x": {**scale, "aggregate": "median"}},
    }
    known = {"filter": "isValid(datum.percent_low)"}
    if sides.kind == "date":
        sides = replace(sides, low="earlier", high="later")
    elif sides.is_continuous:  # The counts divide at the mean, and not at the ends.
        sides = replace(sides, low=f"nearer {sides.low}", high=f"nearer {sides.high}")
    named = {"percent_low": (f"% {sides.low}", ".0f"), "percent_high": (f"% {sides.high}", ".0f")}
    table = [*LISTED_WORDS[:2], *details("", "", **named)[1:]]
    return layered([*layers, neutral, *signposts(sides)], table, known)


def along(sides: Comparison) -> Spec:
    """A topic's top words at one stop along a column. The page moves `stop`."""
    shown = details("term", "Term", probability=("Share of the topic", ".2%"))
    here = [{"filter": "datum.stop == stop"}]
    x = number("probability", "share of the topic's words", {"format": ".2~%"})
    bar = {"type": "bar", "height": 13, "cursor": "pointer"}
    layers = [
        {
            # This holds the axis still while the stop moves.
            "transform": [{"aggregate": [{"op": "max", "field": "most", "as": "probability"}]}],
            "mark": {"type": "rule", "opacity": 0, "aria": False},
            "encoding": {"x": x},
        },
        {
            "transform": here,
            "mark": {**bar, "color": FAINT, "aria": False},
            "encoding": {"x": {**x, "field": "most"}, "y": listed("term")},
        },
        {
            "transform": here,
            "mark": bar,
            "encoding": {"x": x, "y": listed("term"), "color": toned(sides), "tooltip": shown},
        },
    ]
    stop = {"name": "stop", "value": 0}
    table = [{"field": "label", "title": "At"}, *shown]
    return layered(layers, table, params=[stop])


def word_map(sides: Comparison) -> Spec:
    x = number(
        "documents", "documents that use the term", {"format": "~s", "labelFlush": 12}, type="log"
    )
    x["axis"]["grid"] = False
    y = number("height", ratio_title(sides), RATIO_AXIS)
    clamped = {"calculate": f"clamp(datum.log_estimate, -{FARTHEST}, {FARTHEST})", "as": "height"}
    layers = _scatter(sides, x, y, WORD_DETAILS, size=22, opacity=0.25)
    table = [WORD_DETAILS[0], {"field": "tone", "title": "Side"}, *WORD_DETAILS[1:]]
    return layered(layers, table, *doublings("estimate"), clamped, width=1000, height=PLOT_HEIGHT)


def priorities(sides: Comparison) -> Spec:
    shown = details("label", "Topic", share=("Share", ".1%"), estimate=association_detail(sides))
    x = number("share", "share of all text", {"format": ".1~%"}, zero=False)
    y = number("estimate", association_title(sides))
    layers = _scatter(directions(sides), x, y, shown, size=70, opacity=0.9)
    dots = layers[1]
    outlined = {"stroke": dots["encoding"]["color"], "fillOpacity": HOLLOW}
    dots["encoding"] = dots["encoding"] | outlined
    return layered(layers, shown, width=720, height=PLOT_HEIGHT)


def association_title(sides: Comparison) -> str:
    subject = f"chance of {short(sides.high)}" if sides.is_binary else short(sides.covariate)
    above = f"{sides.units} above average"
    return above if subject.casefold() == sides.units else f"{subject}: {above}"


def association_detail(sides: Comparison) -> tuple[str, str]:
    return f"Above average, {sides.units}", "+.1f" if sides.is_binary else "+.3~r"


def directions(sides: Comparison) -> Comparison:
    """A little below the average is far from the low end, so the ends are no signposts."""
    return replace(sides, low="lower", high="higher") if sides.is_continuous else sides


def _scatter(sides: Comparison, x: Spec, y: Spec, shown: list[Spec], **dot: float) -> list[Spec]:
    for position in x, y:
        position["scale"] |= {"nice": False, "padding": PLOT_PADDING}
    encoding = {"x": x, "y": y, "color": toned(sides), "tooltip": shown}
    at = f"scale('x', datum.{x['field']})"
    label = {
        "type": "text",
        "fontSize": LABEL_SIZE,
        "fontStyle": _SLANT,
        "cursor": "pointer",
        "aria": False,
        "align": {"expr": "datum.leftward ? 'right' : 'left'"},
        "dx": {"expr": f"datum.leftward ? -{LABEL_GAP} : {LABEL_GAP}"},
        "dy": {"expr": "-datum.lift"},
        "limit": {"expr": f"(datum.leftward ? {at} : width - {at}) - {LABEL_GAP}"},
        "text": {"expr": "datum.needs <= width ? datum.term || datum.label : ''"},
    }
    low, high = sides.colors
    return [
        zero_line("y"),
        {"mark": {"type": "circle", "cursor": "pointer", **dot}, "encoding": encoding},
        {"transform": [{"filter": "datum.needs"}], "mark": label, "encoding": encoding},
        corner(f"↑ {short(sides.high)}", high),
        corner(f"↓ {short(sides.low)}", low, y="height", dy=50),
    ]
