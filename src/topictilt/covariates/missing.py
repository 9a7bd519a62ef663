"""Values that stand for no value: those that the user names, and codes far outside a scale."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from topictilt.covariates.labels import as_labels, label_keys

# What surveys write for "don't know" and "refused": 8, 9, 97, 98, 99, 999, -1, -9 and the like.
_DIGITS = [int(d * n) for d in "6789" for n in range(2, 10)]
_CODES = [8, 9, *_DIGITS, *(10**n - less for n in range(2, 10) for less in (2, 3)), 99.9, 999.9]
_CODES += [-1, -7, *(-code for code in _CODES)]
# The days from which programs count, and their last.
_PLACEHOLDERS = np.array(
    ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01",
     "1969-12-31", "1970-01-01", "2099-12-31", "2999-12-31", "9999-12-31"],
    "M8[D]",
).astype(float)  # fmt: skip
_FAR = 3  # times the span of the other values
_STRAY_SHARE = 0.05
_FAR_DAYS = 5 * 365  # An older post among those of one week is no mistake.
_LONGEST_SCALE = 10
# With its mean in the lowest quarter or so of its span, a column has a tail and no upper end.
_TAILED = 0.3


def named_missing(series: pl.Series, missing: Sequence[str]) -> pl.Series:
    """A mask of the cells that are one of these. "9 - Refused" answers to 9 and to Refused."""
    names = label_keys(as_labels(pl.Series(missing, dtype=pl.String))).drop_nulls()
    either = "|".join(map(pl.escape_regex, names))
    pattern = rf"^(?:-?[0-9]+ - )?(?:{either})(?: - .*|\.0+|[ t]00:00:00.*)?$"
    return label_keys(as_labels(series)).str.contains(pattern).fill_null(False)


def far_off(values: np.ndarray, are_dates: bool, fitted: Sequence[float] = ()) -> np.ndarray:
    """A mask of the codes, placeholders and slips that lie far outside the other values.

    Distance alone would cut the tail off an amount. So a value must also look like a code, or the
    others must have ends: a short scale, years or dates. `fitted` values are known to be real.
    """
    is_code = np.isin(np.floor(values), _PLACEHOLDERS) if are_dates else np.isin(values, _CODES)
    plain = np.append(values[~is_code & ~np.isnan(values)], fitted)
    if not len(plain) or (not len(fitted) and len(plain) < is_code.sum()):
        return np.zeros(len(values), bool)
    inner = np.quantile(plain, (_STRAY_SHARE, 1 - _STRAY_SHARE), method="inverted_cdf")
    inner = np.append(inner, fitted)
    reach = max(_FAR * np.ptp(inner), _FAR_DAYS if are_dates else _LONGEST_SCALE)
    core = plain[(plain >= inner.min() - reach) & (plain <= inner.max() + reach)]
    low, high = core.min(), core.max()
    gap, span = np.maximum(low - values, values - high), max(high - low, 1)
    is_far = gap > max(_FAR * span, reach)
    if are_dates:
        return is_far | (is_code & (gap > max(span / _FAR, 365)))
    is_whole, is_tailed = not (core % 1).any(), core.mean() - low < _TAILED * (high - low)
    is_scale = low >= -_LONGEST_SCALE / 2 and low <= 2 and high <= _LONGEST_SCALE and low < high
    if is_whole and 1500 <= low <= high <= 2100 and span < 300:  # years
        return (is_far & ~is_tailed) | (gap > 0) & ((values < 1000) | (values > 2200))
    is_count = low == 0 and (core == high).mean() < _STRAY_SHARE
    if is_scale and not (is_tailed or is_count or (core % 0.5).any()):
        return is_far | (is_code & (gap >= max(2, span / 2)))
    if len(core) < len(plain):  # Other values lie far out too, so the codes may be real.
        return np.zeros(len(values), bool)
    is_code &= (gap > _FAR * span) | ((values < -1) & (low >= 0) & (gap > span / 2))
    # In a tail, a code stands out only if it repeats, is like -99, or is beside a scale from 1.
    is_plain_to_see = (values < -_LONGEST_SCALE) | (is_scale and low > 0)
    return is_code & (is_plain_to_see | (not is_tailed) | (is_code.sum() > 2))
