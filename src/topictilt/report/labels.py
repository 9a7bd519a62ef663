"""Room for text in a figure, estimated without a font so that the page and exports agree."""

import numpy as np
import polars as pl

LABEL_SIZE = 12
LABEL_GAP = 7
PLOT_HEIGHT = 420
PLOT_PADDING = 18
# Labels that fit at one of these widths also fit at any greater one.
_PLOT_WIDTHS = (240, 560, 880, 1060)
# Where a label may go: whether to the left of its dot, and how many pixels above it.
_SPOTS = np.array([(0, 0), (1, 0), (0, 10), (0, -10), (1, 10), (1, -10)])
_FULL_WIDTH = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Extended_Pictographic}ー！-｠]"


def ems(text: pl.Expr) -> pl.Expr:
    """A generous estimate of a text's width, in units of its font size."""
    broad = text.str.count_matches(_FULL_WIDTH + "|[mwMW@%]")
    capitals = text.str.count_matches(r"\p{Lu}")
    narrow = text.str.count_matches("[ijlftr .,']")
    return 0.58 * text.str.len_chars() + 0.42 * broad + 0.14 * capitals - 0.24 * narrow


def place_labels(
    points: pl.DataFrame,
    label: str,
    x: pl.Expr,
    y: pl.Expr,
    tried: int,
    solid_dots: bool = False,
    edge: float = np.inf,
) -> pl.DataFrame:
    """Add `needs`, the plot width from which a point's label is drawn, and its spot.

    The first `tried` rows get a turn, in order. The y axis is taken to include zero. No label
    covers another, nor any dot if `solid_dots`. The first two may, and are cut short if need be.
    Dots pile up where `y` reaches the `edge`, so labels keep off that line.
    """
    across, up, lengths = points.select(x=x, y=y, length=ems(pl.col(label))).to_numpy().T
    across = (across - across.min()) / (np.ptp(across) or 1)
    is_piled = np.abs(up) >= edge
    up = up / (np.ptp(np.append(up, 0)) or 1) * (PLOT_HEIGHT - 2 * PLOT_PADDING)
    # Arrays of points x spots.
    lengths = lengths[:tried, None] * LABEL_SIZE
    offsets = np.where(_SPOTS[:, 0], -LABEL_GAP - lengths, LABEL_GAP)
    lines = up[:tried, None] + _SPOTS[:, 1]
    # These have the plot's widths as a first axis.
    widths = np.array(_PLOT_WIDTHS)[:, None, None]
    dots = PLOT_PADDING + across[:, None] * (widths - 2 * PLOT_PADDING)
    starts = dots[:, :tried] + offsets
    ends = starts + lengths
    free = (starts >= 0) & (ends <= widths)
    for line in np.unique(up[is_piled]):
        free &= np.abs(lines - line) >= 8
    if solid_dots:
        every = dots[:, None, None, :, 0]
        beside = (starts[..., None] < every + 5) & (every - 5 < ends[..., None])
        free &= ~(beside & (np.abs(lines[..., None] - up) < 10)).any(axis=-1)
    for first in range(min(2, len(points), tried)):
        if not free[:, first].all(axis=0).any():
            free[:, first, int(across[first] > 0.5)] = True
    needs, spots = np.zeros((2, len(points)), int)
    for step, width in enumerate(_PLOT_WIDTHS):
        for point in np.flatnonzero(needs[:tried] == 0):
            if not (open_spots := free[step:, point].all(axis=0)).any():
                continue
            needs[point], spots[point] = width, (spot := open_spots.argmax())
            before = ends + LABEL_GAP <= starts[:, point, spot, None, None]
            after = starts >= ends[:, point, spot, None, None] + LABEL_GAP
            # A neighbour must keep to the side it ends up on, or the two cross as the plot grows.
            apart = np.where(across[:tried, None] < across[point], before, after)
            free &= apart | (np.abs(lines - lines[point, spot]) >= LABEL_SIZE + 2)
    return points.with_columns(
        pl.Series("needs", needs).replace(0, None),
        pl.Series("leftward", _SPOTS[spots, 0]),
        pl.Series("lift", _SPOTS[spots, 1]),
    )
