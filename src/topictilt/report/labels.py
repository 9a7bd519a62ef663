"""Room for text in a figure, estimated without a font so that the page and exports agree."""

import numpy as np
import polars as pl

LABEL_SIZE = 12
LABEL_GAP = 7
PLOT_HEIGHT = 400
PLOT_PADDING = 18
# A label that fits at one of these widths also fits at any greater one.
_PLOT_WIDTHS = (270, 440, 620, 940)
_FULL_WIDTH = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Extended_Pictographic}ー！-｠]"


def ems(text: pl.Expr) -> pl.Expr:
    """A generous estimate of a text's width, in units of its font size."""
    broad = text.str.count_matches(_FULL_WIDTH + "|[mwMW@%]")
    capitals = text.str.count_matches(r"\p{Lu}")
    narrow = text.str.count_matches("[ijlftr .,']")
    return 0.58 * text.str.len_chars() + 0.42 * broad + 0.14 * capitals - 0.24 * narrow


def place_labels(
    points: pl.DataFrame, label: str, x: pl.Expr, y: pl.Expr, candidates: int
) -> pl.DataFrame:
    """Add `needs`, the plot width from which a point's label is drawn, and the side it takes.

    Earlier rows go first, and only the first `candidates` are tried. The y axis includes zero.
    """
    across, up, widths = points.select(x=x, y=y, width=ems(pl.col(label))).to_numpy().T
    across = (across - across.min()) / (np.ptp(across) or 1)
    up = up / (np.ptp(np.append(up, 0)) or 1) * (PLOT_HEIGHT - 2 * PLOT_PADDING)
    leftward = across > 0.6
    tried = slice(candidates)
    reach = (widths * LABEL_SIZE + LABEL_GAP)[tried]
    same_line = np.abs(up[tried, None] - up[tried]) < LABEL_SIZE + 2
    needs = np.zeros(len(points), int)
    clashes = np.zeros((len(_PLOT_WIDTHS), *same_line.shape), bool)
    inside = np.zeros((len(_PLOT_WIDTHS), len(reach)), bool)
    for step, width in enumerate(_PLOT_WIDTHS):
        anchor = PLOT_PADDING + across[tried] * (width - 2 * PLOT_PADDING)
        start = anchor - np.where(leftward[tried], reach, LABEL_GAP)
        end = anchor + np.where(leftward[tried], LABEL_GAP, reach)
        clashes[step] = same_line & (start[:, None] < end) & (start < end[:, None])
        inside[step] = (start >= 0) & (end <= width)
    for step, width in enumerate(_PLOT_WIDTHS):
        placed = needs[tried] > 0
        for point in np.flatnonzero(inside[step] & ~placed):
            if not (clashes[step, point] & placed).any():
                needs[point], placed[point] = width, True
    return points.with_columns(
        pl.Series("needs", needs).replace(0, None), pl.Series("leftward", leftward)
    )
