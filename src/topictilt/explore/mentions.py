"""How many texts mention each topic, how many complain of it, and what that costs in the rating.

A text mentions the topic of each of its passages, and complains of it if such a passage has a low
predicted rating. With c_dk = 1 where text d complains of topic k, least squares fits

    rating_d = a - sum_k cost_k c_dk + error_d

and loss_k = cost_k mean(c_k) is how far the mean rating would rise without those complaints. The
errors are orthogonal to c, so by the delta method its variance is

    mean(c_k)^2 var(cost_k) + cost_k^2 var(mean(c_k))

No prediction may come from a model that saw the text's rating, or the cost would be circular.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from topictilt.corpus.ngrams import starts_run
from topictilt.covariates.columns import Column
from topictilt.stats.robust import Means, means, regress
from topictilt.stats.significance import q_values, t_quantile
from topictilt.tables import schema_of

_LEAST_LEAD = 0.5  # terms, by which a passage's topic is ahead of the next
_FEWEST = 5  # independent texts, for a cost or a growth
_COMPLAINT = 1 / 8  # of the scale, below the mean rating: half a star of five


def find_rating(columns: Mapping[str, Column], names: Sequence[str]) -> Column | None:
    """The first of these columns with a scale such as 1 to 5, 0 to 10 or 0 to 100."""
    numbers = (columns[name] for name in names if columns[name].kind in ("number", "scale"))
    return next((c for c in numbers if c.low >= 0 and (1 < c.high <= 10 or c.high == 100)), None)


def clear_topics(shares: np.ndarray, lengths: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Each passage's leading topic, or -1 if it has none."""
    # With a word for each of several topics, only the topics' sizes would decide.
    second, first = np.sort(np.pad(shares, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    is_clear = (lengths > 0) & ((first - second) * (lengths + prior.sum()) > _LEAST_LEAD)
    return np.where(is_clear, shares.argmax(axis=1), -1)


def complaint_limit(rating: Column) -> float:
    """A passage that predicts less than this is a complaint."""
    return rating.mean - _COMPLAINT * (rating.high - rating.low)


@dataclass(frozen=True)
class Mentions:
    """What the `mentions` table is made from. It describes single texts, and so is never saved."""

    marks: pl.DataFrame  # row, topic, complaint: for each passage of every document
    n_topics: int
    # Of the D documents on which shares and intervals are estimated:
    rows: np.ndarray  # sorted
    clusters: np.ndarray
    weights: np.ndarray | None
    ratings: np.ndarray | None
    years: np.ndarray | None  # NaN where there is no date
    has_complaints: bool = True  # Texts without ratings have them too, by their predicted ones.

    def table(self, merges: Sequence[Sequence[int]] = ()) -> pl.DataFrame:
        """A text counts once for a merge, however many of its parts it mentions."""
        targets = {topic: merge[0] for merge in merges for topic in merge}
        topics = np.unique([targets.get(topic, topic) for topic in range(1, self.n_topics + 1)])
        marks = self.marks.with_columns(pl.col("topic").replace(targets))
        n_mentions, mentioned = self._incidence(marks, topics)
        columns = {"topic": topics, "documents": n_mentions}
        columns |= _named("share lower upper", self._shares(mentioned))
        growing = mentioned
        if self.has_complaints:
            columns["complaints"], growing = self._incidence(marks.filter("complaint"), topics)
            columns |= self._complaint_shares(mentioned, growing)
        if self.ratings is not None:
            columns |= self._costs(growing, self.ratings)
        if self.years is not None:
            columns |= self._growth(growing, self.years)
        schema = schema_of("mentions")
        found = pl.DataFrame(columns, nan_to_null=True)
        return ranked(pl.concat([pl.DataFrame(schema=schema), found], how="diagonal_relaxed"))

    def _incidence(self, marks: pl.DataFrame, topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each topic's number of texts, and D x K indicators."""
        # Sorted keys take far less memory than a table of distinct pairs.
        keys = marks["row"].to_numpy() * len(topics)
        keys += topics.searchsorted(marks["topic"].to_numpy())
        keys.sort()
        rows, places = np.divmod(keys[starts_run(keys)], len(topics))
        is_sampled = np.isin(rows, self.rows)
        indicators = np.zeros((len(self.rows), len(topics)))
        indicators[self.rows.searchsorted(rows[is_sampled]), places[is_sampled]] = 1
        return np.bincount(places, minlength=len(topics)), indicators

    def _means(self, indicators: np.ndarray) -> Means:
        return means(indicators, np.zeros(len(indicators), int), self.clusters, self.weights)

    def _shares(self, indicators: np.ndarray) -> np.ndarray:
        found = self._means(indicators)
        return _wilson(found.values[0], found.errors[0], found.degrees)

    def _complaint_shares(
        self, mentioned: np.ndarray, complained: np.ndarray
    ) -> dict[str, np.ndarray]:
        shares = np.full((3, mentioned.shape[1]), np.nan)
        rows, topics = np.nonzero(mentioned)
        if len(rows):
            used, labels = np.unique(topics, return_inverse=True)
            weights = None if self.weights is None else self.weights[rows]
            found = means(complained[rows, topics, None], labels, self.clusters[rows], weights)
            shares[:, used] = _wilson(found.values[:, 0], found.errors[:, 0], found.degrees)
        return _named("complaint_share complaint_lower complaint_upper", shares)

    def _costs(self, complained: np.ndarray, ratings: np.ndarray) -> dict[str, np.ndarray]:
        results = np.full((7, complained.shape[1]), np.nan)
        used = _is_common(complained, self.clusters)
        design = np.column_stack([np.ones(len(ratings)), complained[:, used]])
        # In a few long texts, complaints can always come together.
        if used.any() and np.linalg.matrix_rank(design.T @ design) == design.shape[1]:
            contrasts = -np.eye(design.shape[1])[1:]
            found = regress(design, ratings[:, None], contrasts, self.clusters, self.weights)
            cost, margin = found.values[:, 0], found.margins[:, 0]
            shares = self._means(design[:, 1:])
            loss = cost * shares.values[0]
            reach = np.hypot(margin * shares.values[0], cost * shares.margins[0])
            q = q_values(found.p_values().T)[0]
            results[:, used] = [*_around(cost, margin), *_around(loss, reach), q]
        return _named("cost cost_lower cost_upper loss loss_lower loss_upper q_value", results)

    def _growth(self, indicators: np.ndarray, years: np.ndarray) -> dict[str, np.ndarray]:
        """The slope of each share on time."""
        results, dated = np.full((4, indicators.shape[1]), np.nan), np.isfinite(years)
        clusters = np.unique(self.clusters[dated], return_inverse=True)[1]
        used = _is_common(indicators[dated], clusters)
        if used.any() and np.ptp(years[dated]):
            design = np.column_stack([np.ones(dated.sum()), years[dated] - years[dated].mean()])
            weights = None if self.weights is None else self.weights[dated]
            found = regress(design, indicators[dated][:, used], np.eye(2)[1:], clusters, weights)
            q = q_values(found.p_values())[0]
            results[:, used] = [*_around(found.values[0], found.margins[0]), q]
        return _named("growth growth_lower growth_upper growth_q_value", results)


def ranked(table: pl.DataFrame) -> pl.DataFrame:
    """The largest loss first, and then the most mentioned."""
    order = "loss", "documents", "topic"
    return table.sort(order, descending=[True, True, False], nulls_last=True)


def _is_common(indicators: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """For each column, whether enough independent texts have it, and enough lack it."""
    sides = ((column > 0, column == 0) for column in indicators.T)
    sizes = [min(np.count_nonzero(np.bincount(clusters[s])) for s in both) for both in sides]
    return np.array(sizes) >= _FEWEST


def _wilson(shares: np.ndarray, errors: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Shares with their 95% score intervals, at the effective sample size p (1 - p) / error^2.

    A share of 0 or 1 has no error, and takes the degrees of freedom plus one as its size.

    Kott and Carr (1997), Developing an estimation strategy for a pesticide data program, Journal of
    Official Statistics 13.
    """
    shares = shares.clip(0, 1)
    spread = shares * (1 - shares)
    sizes = np.where(errors > 1e-9, spread / np.maximum(errors, 1e-9) ** 2, degrees + 1)
    pull = t_quantile(degrees) ** 2 / sizes
    centre, reach = shares + pull / 2, np.sqrt(pull * spread + pull**2 / 4)
    ends = np.array([centre - reach, centre + reach]) / (1 + pull)
    return np.array([shares, ends[0].clip(0, shares), ends[1].clip(shares, 1)])


def _around(values: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, ...]:
    return values, values - margins, values + margins


def _named(names: str, rows: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(names.split(), rows, strict=True))
