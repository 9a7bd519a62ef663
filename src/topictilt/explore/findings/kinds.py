"""The kinds of finding. Each takes the evidence, and the chance of error that it may spend."""

from collections.abc import Iterator

import polars as pl
from scipy.special import ndtri

from topictilt.catalog import MODELS
from topictilt.covariates.columns import DAYS_A_YEAR
from topictilt.explore.comparisons import Comparison, regressors
from topictilt.explore.findings.evidence import Evidence, Finding, Mark, Parts, Row, passes
from topictilt.explore.support import ACROSS_GROUPS, THESE_TEXTS
from topictilt.stats.folds import DEFAULT, LATER, NEW, RANDOM, UNCHECKED, UNSEEN

_WORDS, _TOPICS = 5, 2  # on each side
_THEMES = 3
_ENOUGH_WORDS = 4  # to show how a topic is worded
RETURNS = 0.5  # A topic effect must return in more than this share of the refits.
_ESTIMATE = pl.col("estimate")
_TESTED_ON = {
    RANDOM: "documents that it had not seen",
    UNSEEN: "groups that it had not seen",
    NEW: "the new rows of this data",
}


def first_to_fix(evidence: Evidence, rate: float) -> Iterator[Finding]:
    """The largest loss of those that are supported. A whole text does not say what it blames."""
    summary = evidence.summary
    if summary.get("passages", "none") == "none":
        return
    rows = [row for row in evidence.rows("mentions") if row["topic"] in evidence.topics]
    costly = [r for r in rows if (r["loss_lower"] or 0) > 0 and r["q_value"] <= rate]
    if not costly:
        return
    first, *others = sorted(costly, key=lambda row: -row["loss"])
    name, topic, support = summary["rating"], first["topic"], evidence.strongest
    amount = evidence.column(name).amount
    parts: Parts = [
        f"{first['documents']:,} texts mention ",
        evidence.topic(topic),
        f", and {first['complaints']:,} complain of it. Those are rated {amount(first['cost'])} "
        f"lower, which takes {amount(first['loss'])} from the mean rating (95% interval "
        f"{amount(first['loss_lower'])} to {amount(first['loss_upper'])}).",
    ]
    if first["growth_q_value"] is not None and first["growth_q_value"] <= rate:
        parts.append(
            f" Their share of all texts {'rises' if first['growth'] > 0 else 'falls'} by "
            f"{100 * abs(first['growth']):.1f} percentage points a year."
        )
    for row in (following := others[: _THEMES - 1]):
        parts += [" Next: " if row is others[0] else "; then ", evidence.topic(row["topic"])]
        parts.append(f", with {row['complaints']:,} complaints that take {amount(row['loss'])}")
        parts.append("." * (row is following[-1]))
    if others and others[0]["loss_upper"] > first["loss_lower"]:
        parts.append(" The first two are close, and could be in either order.")
    numbers = {key: value for key, value in first.items() if key != "topic"}
    yield Finding(
        "first to fix", name, None, topic, support, "The first theme to fix", parts, numbers
    )


def words(evidence: Evidence, rate: float) -> Iterator[Finding]:
    for one, support, rows in evidence.supported("word_effects", rate):
        count = f"{rows.height:,} term{'s' * (rows.height > 1)}"
        s = "s" * (rows.height == 1)
        title = f"{count} lean{s} to one side"
        if one.is_continuous:
            title = f"{count} rise{s} or fall{s} with {one.covariate}"
        parts: Parts = [f"On the same subjects, the use of {count} differs between "]
        parts += [*_sides(one), f"{one.conditions(())}."]
        if one.kind == "interaction":
            title = f"An interaction in the use of {count}"
            parts = [f"For {count}, ", *_interaction(one)]
        parts += [*_typical(one, rows), evidence.reach(support)]
        numbers = {"terms": rows.height, "q_value": rows["q_value"].min()}
        yield Finding("words", one.covariate, one.level, None, support, title, parts, numbers)


def wording_in_topic(evidence: Evidence, rate: float) -> Iterator[Finding]:
    """The best ranked of the topics whose lists have several supported words, or else the most."""
    for one, support, rows in evidence.supported("topic_word_effects", rate):
        ranks = evidence.rows("importance", covariate=one.covariate)
        rank = {row["topic"]: row["rank"] or len(ranks) for row in ranks}
        lists = evidence.rows("words", covariate=one.covariate, level=one.level)
        sided = [(row["topic"], row["term"]) for row in lists if row["side"] != "neutral"]
        keys = pl.DataFrame(sided, rows["topic", "term"].schema, orient="row")
        # A word that leans alike in every topic is in no list, and says little of any one.
        listed = rows.join(keys, keys.columns, "semi", maintain_order="left")
        rows = listed if len(listed) else rows
        counts = dict(rows["topic"].value_counts().sort("topic").rows())
        topics = [topic for topic in counts if topic in evidence.topics]
        if len(evidence.topics) < 2 or not topics:
            continue
        topic = max(topics, key=lambda t: (min(counts[t], _ENOUGH_WORDS), -rank.get(t, 0)))
        rows = rows.filter(topic=topic)
        title, rest = "The same subject, in different words", ["wording differs between "]
        parts: Parts = ["In text on ", evidence.topic(topic), ", ", *rest, *_sides(one), "."]
        if one.kind == "interaction":
            title, parts = "An interaction within a subject", [*parts[:3], *_interaction(one)]
        parts += [*_typical(one, rows), evidence.reach(support)]
        numbers = {"terms": rows.height, "q_value": rows["q_value"].min()}
        yield Finding("wording", one.covariate, one.level, topic, support, title, parts, numbers)


def topic_shares(evidence: Evidence, rate: float) -> Iterator[Finding]:
    columns = regressors(evidence.summary)
    for one, support, rows in evidence.supported("topic_effects", rate):
        usable = [
            row
            for row in rows.sort(_ESTIMATE.abs(), descending=True, maintain_order=True).to_dicts()
            if row["topic"] in evidence.topics and _returns(row)
        ]
        for row in _leading(usable, "estimate"):
            points, topic = 100 * abs(row["estimate"]) * one.span, row["topic"]
            more, _, less = _sides(one)[:: 1 if row["estimate"] > 0 else -1]
            title, share = "The sides dwell on different subjects", evidence.topic(topic)
            if one.is_continuous:
                title = f"The subjects change with {one.covariate}"
            parts: Parts = ["The share of ", share, f" is {points:.1f} percentage points higher "]
            parts += ["for ", more, " than for ", less, f"{one.conditions(columns)}."]
            if one.kind == "interaction":
                title = "An interaction in the subjects discussed"
                size = (
                    f"{points:.1f} percentage points {'higher' if row['estimate'] > 0 else 'lower'}"
                )
                parts = ["For the share of ", share, ", ", *_interaction(one, size)]
            names = "estimate", "lower", "upper", "q_value", "robustness"
            caveat, within = _explained_away(evidence, one.covariate, topic)
            parts += [caveat, evidence.reach(support, row["support"])]
            numbers = {name: row.get(name) for name in names} | within
            yield Finding(
                "topic share", one.covariate, one.level, topic, support, title, parts, numbers
            )


def associations(evidence: Evidence, rate: float) -> Iterator[Finding]:
    """The topics with most pull on a number, of those whose interval allows for their count."""
    for name in dict.fromkeys(one.covariate for one in evidence.comparisons):
        rows = evidence.rows("importance", covariate=name)
        rows = [row for row in rows if row["lower"] is not None and row["topic"] in evidence.topics]
        effects = evidence.rows("topic_effects", covariate=name) if rows else []
        fragile = {row["topic"] for row in effects if not _returns(row)}
        widening = ndtri(rate / 2 / max(len(rows), 1)) / ndtri(0.025)
        clear = [
            row | {"pull": row["association"] * evidence.topics[row["topic"]]["share"]}
            for row in rows
            if abs(row["association"]) > widening * (row["upper"] - row["lower"]) / 2 > 0
            and (row.get("q_value") or 0) <= rate  # An unconfirmed interval is lopsided.
            and row["topic"] not in fragile
            and len(rows) > 1
        ]
        for row in _leading(sorted(clear, key=lambda row: -abs(row["pull"])), "pull"):
            topic, is_high, support = row["topic"], row["pull"] > 0, evidence.strongest
            column, share = evidence.column(name), evidence.topics[topic]["share"]
            caveat, within = _explained_away(evidence, name, topic)
            subject = "the rating" if column.is_rating else name
            subject = f"the chance of {column.high}" if column.is_binary else subject
            size = f"{column.amount(abs(row['association']))} {'above' if is_high else 'below'}"
            parts: Parts = ["In text on ", evidence.topic(topic), f" ({share:.1%} of all), "]
            parts += [f"{subject} is ", Mark("high" if is_high else "low", size)]
            parts += [" its average.", caveat]
            parts.append("" if caveat else evidence.reach(support))
            title = f"What comes with {'higher' if is_high else 'lower'} {name}"
            if column.is_binary:
                title = f"What comes with {column.high if is_high else column.low}"
            numbers = {key: row[key] for key in ("association", "lower", "upper")} | within
            yield Finding("association", name, None, topic, support, title, parts, numbers)


def prediction(evidence: Evidence, rate: float) -> Iterator[Finding]:
    """A score that beats the guess. One on familiar groups speaks for these texts alone."""
    columns = {one.covariate: one.kind for one in evidence.comparisons if one.kind != "interaction"}
    summary = evidence.summary
    for name, kind in columns.items():
        scores = {(r["folds"], r["method"]): r for r in evidence.rows("scores", covariate=name)}
        ours = {folds: row for (folds, method), row in scores.items() if method == DEFAULT}
        plans = [NEW] if NEW in ours or UNCHECKED in ours else [UNSEEN, RANDOM]
        plans = [plan for plan in plans if plan in ours]
        passing = (plan for plan in plans if passes(ours[plan], rate / len(columns) / len(plans)))
        if (plan := next(passing, None)) is None:
            continue
        row, support = ours[plan], ACROSS_GROUPS if plan == UNSEEN else THESE_TEXTS
        measure = "r2" if row["accuracy"] is None else "accuracy"
        title = f"The text reveals {name} {row[measure]:.1%} of the time"
        said = f"labels {row[measure]:.1%} correctly"
        if measure == "r2":
            title = f"The text explains {row[measure]:.1%} of the variation in {name}"
            said = f"explains {row[measure]:.1%} of the variation"
        start = "In the original fit, on" if summary.get("compared") and plan != NEW else "On"
        text = (
            f"{start} {_TESTED_ON[plan]}, the default predictor of {name} {said} "
            f"(95% interval {row['lower']:.1%} to {row['upper']:.1%})."
        )
        if blind := scores.get((plan, "guess")):
            column, per = evidence.column(name), DAYS_A_YEAR if kind == "date" else 1
            if measure == "accuracy":
                text += f" Guessing gets {blind[measure]:.1%}."
            elif not column.is_binary:
                ours_off, blind_off = (column.amount(each["mae"] / per) for each in (row, blind))
                text += f" It is off by {ours_off} on average, and guessing by {blind_off}."
        if summary.get("model", "irtm") != "irtm" and (own := scores.get((plan, "plain model"))):
            text += f" {MODELS[summary['model']].title} itself gets {own[measure] or 0:.1%}."
            title = title.replace("The text", "To the default predictor, the text")
        if plan != NEW and LATER in ours and ours[LATER][measure] is not None:
            familiar = ", with the same groups" * bool(summary.get("group"))
            text += f" Trained on earlier rows{familiar}, the predictor gets "
            text += f"{ours[LATER][measure]:.1%} on the latest ones"
            blind = scores.get((LATER, "guess")) if measure == "accuracy" else None
            text += f", and guessing {blind[measure]:.1%}." if blind else "."
        if plan == RANDOM and summary.get("group"):
            title = f"{name} can be predicted for familiar groups"
            if UNSEEN in ours:
                text += f" On unseen groups it gets {ours[UNSEEN][measure]:.1%}, "
                text += "which is not clearly above a guess."
            text += f" It may only recognise the groups in {summary['group']}."
        numbers = {key: row[key] for key in (measure, "lower", "upper", "p_value", "folds")}
        yield Finding("prediction", name, None, None, support, title, [text], numbers)


def _returns(effect: Row) -> bool:
    return effect.get("robustness") is None or effect["robustness"] > RETURNS


def _leading(rows: list[Row], key: str) -> list[Row]:
    return [r for sign in (-1, 1) for r in [r for r in rows if sign * r[key] > 0][:_TOPICS]]


def _sides(one: Comparison) -> Parts:
    return [Mark("high", one.high), " and ", Mark("low", one.low)]


def _interaction(one: Comparison, size: str = "") -> Parts:
    if one.gap:
        return [
            f"{one.gap}, {f'is {size}' if size else 'differs'} (the interaction {one.covariate})."
        ]
    against = f"is {size} than" if size else "is not the same as"
    end = f" {against} the matching gap in the other rows (the interaction {one.covariate})."
    return ["the gap between ", *_sides(one), end]


def _typical(one: Comparison, rows: pl.DataFrame) -> Parts:
    """Each side's terms with a large effect and wide use."""
    strength = _ESTIMATE.abs() * pl.col("documents").pow(0.3)
    # A term whose interval includes zero may be one group's habit, such as a name.
    is_shared = (pl.col("lower") * pl.col("upper") > 0).fill_null(False)
    rows = rows.sort(is_shared, strength, "term", descending=[True, True, False])
    parts: Parts = []
    low, high = Mark("low", one.low), Mark("high", one.high)
    for side, leans, gap in (low, _ESTIMATE < 0, "lower"), (high, _ESTIMATE > 0, "higher"):
        if terms := rows.filter(leans)["term"].head(_WORDS).to_list():
            is_gap = one.kind == "interaction"
            parts += [f" The gap is {gap} for"] if is_gap else [" Typical of ", side]
            for term in terms:
                parts += [": " if term == terms[0] else ", ", Mark("term", term)]
            parts.append("" if terms[-1].endswith(".") else ".")
    return parts


def _explained_away(evidence: Evidence, name: str, topic: int) -> tuple[str, Row]:
    """A caveat and its numbers, if under half of a number's association is left within segments.

    The segments' associations are averaged by how much of the topic's text each has.
    """
    overall = evidence.rows("importance", covariate=name, topic=topic)
    table = evidence.tables.get("segment_importance", pl.DataFrame())
    if not overall or not overall[0]["association"] or table.is_empty():
        return "", {}
    mass = pl.col("documents").sum().over("segment") * pl.col("share")
    own = table.filter(covariate=name).with_columns(mass=mass).filter(topic=topic)
    own = own.drop_nulls(["association", "mass"])
    if not own["mass"].sum():
        return "", {}
    within = float((own["association"] * own["mass"]).sum()) / float(own["mass"].sum())
    if within / overall[0]["association"] >= 0.5:
        return "", {}
    column, size = own["segment_column"][0], evidence.column(name).amount(abs(within))
    caveat = (
        f" But {column} explains most of this away: within each {column}, the topic comes with "
        f"{name} {size} {'above' if within > 0 else 'below'} average."
    )
    return caveat, {"explained_by": column, "within_segments": within}
