"""How well the topics match the user's own codes. A fit never reads the codes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.stats import hypergeom, rankdata

from topictilt import progress
from topictilt.analysis.documents import infer_shares, share_columns
from topictilt.analysis.passages import passage_topics
from topictilt.analysis.state import AnalysisState
from topictilt.corpus.encoder import as_vectors, check_vectors, unit_rows
from topictilt.corpus.preprocess import Counts
from topictilt.covariates.labels import as_labels, find_levels, level_codes
from topictilt.data.texts import count, texts_of
from topictilt.errors import TopicTiltError
from topictilt.read import Source, read_batches
from topictilt.stats.significance import q_values

_SEPARATORS = (";", "|", ",")
_MOST_CODES = 1_000


class Validation(NamedTuple):
    """Topics beside your own codes, as three Polars frames. See `Analysis.validate`."""

    codes: pl.DataFrame
    matches: pl.DataFrame
    disagreements: pl.DataFrame


def validate(
    state: AnalysisState, source: Source, column: str, separator: str | None, vectors: Any
) -> Validation:
    texts, shares, passages, separator = _coded_rows(state, source, column, separator, vectors)
    cells = texts["codes"]
    codes, has_code = _read_codes(cells, separator)
    labels = dict(state.tables(False)["topics"]["topic", "label"].rows())
    topics = list(labels)
    has_topic = np.zeros((len(cells), len(topics)), bool)
    marks = passages.filter(pl.col("topic").is_in(topics))
    places = marks["topic"].replace_strict(topics, range(len(topics)), return_dtype=pl.Int64)
    has_topic[marks["place"].to_numpy(), places.to_numpy()] = True
    by_topic = shares.select(f"topic_{topic}" for topic in topics).to_numpy()
    matches = pl.DataFrame({"code": codes}).join(
        pl.DataFrame({"topic": topics, "label": labels.values()}),
        how="cross",
        maintain_order="left_right",
    )
    matches = matches.hstack(_agreement(has_code, has_topic, by_topic))
    best = matches.sort("f1", "auc", descending=True, maintain_order=True)
    best = best.unique("code", keep="first", maintain_order=True)

    parts = []
    for code, topic in best["code", "topic"].rows():
        is_coded, place = has_code[:, codes.index(code)], topics.index(topic)
        disputed = pl.DataFrame({"place": np.arange(len(cells)), "share": by_topic[:, place]})
        disputed = disputed.with_columns(kind=np.where(is_coded, "code only", "topic only"))
        disputed = disputed.filter(is_coded != has_topic[:, place])
        # A topic's own passage is quoted. A code belongs to no one passage, so its whole text is.
        own = marks.filter(topic=topic).unique("place", keep="first").select("place", "text")
        disputed = disputed.join(own, on="place", how="left").join(texts, on="place", suffix="s")
        surest = pl.when(pl.col("kind") == "code only").then("share").otherwise(-pl.col("share"))
        parts.append(
            disputed.sort("kind", surest, "row").select(
                pl.lit(code).alias("code"),
                pl.lit(topic, pl.Int64).alias("topic"),
                *("kind", "row", "share", "codes", "main_topic"),
                text=pl.coalesce("text", "texts"),
            )
        )
    disagreements = pl.concat(parts)
    return Validation(
        best, matches, disagreements if state.options.quotes else disagreements.drop("text")
    )


def _agreement(has_code: np.ndarray, has_topic: np.ndarray, shares: np.ndarray) -> pl.DataFrame:
    """A row for each code and topic, from D x codes, D x K and D x K.

    The p-value is that of Fisher's exact test, one-sided. The area under the ROC curve is the
    Mann-Whitney statistic of the shares, (sum of the coded rows' ranks - n (n + 1) / 2) / (n m).
    """
    size, marks = len(has_code), has_code.T.astype(float)
    both = (marks @ has_topic).astype(np.int64)
    coded, found = np.broadcast_arrays(has_code.sum(axis=0)[:, None], has_topic.sum(axis=0))
    ranks = marks @ rankdata(shares, axis=0)
    with np.errstate(invalid="ignore"):
        columns = {
            "coded": coded,
            "found": found,
            "both": both,
            "precision": both / found,
            "recall": both / coded,
            "f1": 2 * both / (coded + found),
            "chance_precision": coded / size,
            "auc": (ranks - coded * (coded + 1) / 2) / (coded * (size - coded)),
        }
    q_value = q_values(hypergeom.sf(both - 1, size, coded, found).reshape(1, -1))[0]
    table = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    return table.with_columns(q_value=q_value).fill_nan(None)


def _coded_rows(
    state: AnalysisState, source: Source, column: str, separator: str | None, vectors: Any
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, str | None]:
    """Of the rows that have a code: texts with their codes, shares, and passages, which go by
    `place`. Last comes the separator, which for cells that were lists is the one that joined them.
    """
    options, start, n_kept, parts = state.options, 0, 0, []
    if column in options.text:
        raise TopicTiltError(f"'{column}' holds the texts. Name the column of your codes.")
    # The number of rows is known only at the end, and is checked then.
    vectors = None if vectors is None else as_vectors(vectors)
    check_vectors(state.preprocessor.encoder, vectors, 0 if vectors is None else len(vectors))
    for table in read_batches(source, [*options.text, column], **options.reading):
        cells = table.frame[column]
        if cells.dtype == pl.List:
            separator = separator or _SEPARATORS[0]
            cells = cells.cast(pl.List(pl.String)).list.join(separator)
        cells = as_labels(cells)
        kept = cells.is_not_null().arg_true().to_numpy()
        rows, start = start + kept.astype(np.int64), start + len(cells)
        if not len(kept) or (vectors is not None and start > len(vectors)):
            continue
        matrix = None if table.counts is None else table.counts[kept]
        table = replace(table, frame=table.frame[kept], counts=matrix)
        texts = texts_of(table, options.text)
        counts = count(state.preprocessor, table, texts, options.threads)
        if vectors is not None:
            counts = counts.with_vectors(unit_rows(vectors[rows]))
        is_text = texts is not None and texts.dtype == pl.String
        about = pl.DataFrame({"row": rows, "codes": cells[kept]}).with_columns(
            place=n_kept + pl.int_range(pl.len()),
            text=texts if is_text else pl.lit(None, pl.String),
        )
        parts.append(_with_topics(state, counts, about))
        n_kept += len(kept)
    check_vectors(state.preprocessor.encoder, vectors, start)
    if not parts:
        raise TopicTiltError(f"Column '{column}' is blank in every row, so nothing is coded.")
    about, shares, passages = (pl.concat(frames) for frames in zip(*parts, strict=True))
    if n_empty := about["main_topic"].null_count():
        progress.note(
            f"Coded rows with no word that the model knows, and so no topic: {n_empty:,}."
        )
    return about, shares, passages, separator


def _with_topics(
    state: AnalysisState, counts: Counts, about: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """A text has the topics that `mentions` counts: its largest, or those of its passages."""
    topics, n_jobs = state.model.topics_, state.options.threads
    shares = infer_shares(topics, counts, n_jobs)
    merged = {topic: merge[0] for merge in state.naming.merges for topic in merge}
    has_terms = pl.Series(counts.terms.sum(axis=1) > 0)
    largest = pl.when(has_terms).then(pl.Series(shares.argmax(axis=1) + 1)).replace(merged)
    about = about.with_columns(main_topic=largest)
    passages = about.select("place", "text", topic="main_topic")
    if (cut := counts.passages) is not None:
        passages = cut.table.select(
            about["place"][cut.owners],
            "text",
            passage_topics(topics, cut, n_jobs)[0].replace(merged),
        )
    return about, state.naming.apply_to_shares(pl.DataFrame(share_columns(shares))), passages


def _read_codes(cells: pl.Series, separator: str | None) -> tuple[list[str], np.ndarray]:
    """The codes, in which letter case does not count, and which rows have each (D x codes)."""
    in_use = (each for each in _SEPARATORS if cells.str.contains(each, literal=True).any())
    split = cells.str.split(separator or next(in_use, _SEPARATORS[0]))
    pairs = split.to_frame("code").with_row_index("place").explode("code")
    pairs = pairs.with_columns(as_labels(pairs["code"])).drop_nulls()
    codes = [spellings[0] for spellings in find_levels(pairs["code"])]
    if not 0 < len(codes) <= _MOST_CODES:
        raise TopicTiltError(
            f"The column has {len(codes):,} different codes, and can have 1 to {_MOST_CODES:,}."
        )
    has_code = np.zeros((len(cells), len(codes)), bool)
    numbers = level_codes(pairs["code"], tuple(codes)).cast(pl.Int64)
    has_code[pairs["place"].to_numpy(), numbers.to_numpy()] = True
    return codes, has_code
