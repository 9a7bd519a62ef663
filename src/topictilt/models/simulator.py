"""Corpora drawn from each generative model, with what was planted in them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from topictilt.inference.disclda.class_topics import block_transform, topic_owners

_ALPHA, _ETA = 0.2, 0.1


@dataclass(frozen=True)
class Simulation:
    counts: sparse.csr_array  # documents x terms
    y: np.ndarray  # documents
    topics: np.ndarray  # K x terms, at y = 0
    distortion: np.ndarray  # terms
    shares: np.ndarray  # documents x K

    def match(self, components: np.ndarray) -> np.ndarray:
        """For each planted topic, the row of `components` that is closest to it."""
        return linear_sum_assignment(np.sqrt(self.topics) @ np.sqrt(components).T, maximize=True)[1]


@dataclass(frozen=True)
class Planted(Simulation):
    """A simulation with what is particular to its model, as each simulator describes."""

    effects: np.ndarray


def simulate(
    n_documents: int = 1000,
    n_terms: int = 300,
    n_topics: int = 4,
    *,
    length: float = 80,
    y: np.ndarray | None = None,
    alpha: float = 0.1,
    eta: float = 0.1,
    tilted_share: float = 0.3,
    tilt: float = 0.5,
    random_state: int = 0,
) -> Simulation:
    """Draw a corpus from the IRTM, or with one topic from MNIR.

    `y` is standard normal unless given. `tilted_share` of the terms get a Laplace distortion of
    scale `tilt`, and the others none. Lengths are Poisson with mean `length`.
    """
    random = np.random.default_rng(random_state)
    y = random.normal(size=n_documents) if y is None else np.asarray(y, float)
    topics = random.dirichlet(np.full(n_terms, eta), n_topics)
    distortion = random.laplace(0, tilt, n_terms) * (random.random(n_terms) < tilted_share)
    shares = random.dirichlet(np.full(n_topics, alpha), len(y))
    lengths = random.poisson(length, len(y))
    counts = draw_words(shares, topics, lengths, random, y[:, None], distortion[None, None])
    return Simulation(counts, y, topics, distortion, shares)


def simulate_slda(
    n_documents: int = 1000,
    n_terms: int = 300,
    n_topics: int = 4,
    *,
    n_classes: int = 0,
    length: float = 80,
    noise: float = 0.3,
    random_state: int = 0,
) -> Planted:
    """y follows from a document's topic frequencies, by `effects`: K, or classes x K.

    With classes, the label is the largest of the scores plus Gumbel noise of scale `noise`.
    """
    random = np.random.default_rng(random_state)
    topics = random.dirichlet(np.full(n_terms, _ETA), n_topics)
    shares = random.dirichlet(np.full(n_topics, _ALPHA), n_documents)
    tokens = random.multinomial(1 + random.poisson(length - 1, n_documents), shares)
    counts = sparse.csr_array((n_documents, n_terms), dtype=np.int64)
    for topic, lengths in zip(topics, tokens.T, strict=True):
        counts += draw_words(np.ones((n_documents, 1)), topic[None], lengths, random)
    shares = tokens / tokens.sum(axis=1, keepdims=True)
    effects = random.normal(size=(n_classes, n_topics) if n_classes else n_topics)
    scores = shares @ effects.T
    y = random.gumbel(scores, noise).argmax(axis=1) if n_classes else random.normal(scores, noise)
    return Planted(counts, y, topics, np.zeros(n_terms), shares, effects)


def simulate_dmr(
    n_documents: int = 1000,
    n_terms: int = 300,
    n_topics: int = 4,
    *,
    y: np.ndarray | None = None,
    length: float = 80,
    effect: float = 0.8,
    random_state: int = 0,
) -> Planted:
    """log alpha_k moves with y by `effects`: K values from -`effect` to `effect`."""
    random = np.random.default_rng(random_state)
    y = random.normal(size=n_documents) if y is None else np.asarray(y, float)
    effects = np.linspace(-effect, effect, n_topics)
    shares = np.array([random.dirichlet(_ALPHA * np.exp(effects * value)) for value in y])
    return _draw(shares, y, effects, n_terms, length, random)


def simulate_sage(
    n_documents: int = 1000,
    n_terms: int = 300,
    n_topics: int = 4,
    *,
    n_classes: int = 2,
    length: float = 80,
    deviating_share: float = 0.1,
    random_state: int = 0,
) -> Planted:
    """A background with three kinds of deviation, each in `deviating_share` of the terms.

    `distortion` is classes x terms, and `effects` holds the interactions, classes x K x terms.
    """
    random = np.random.default_rng(random_state)

    def deviations(size: float, *shape: int) -> np.ndarray:
        chances = [deviating_share / 2, 1 - deviating_share, deviating_share / 2]
        return random.choice([-size, 0, size], (*shape, n_terms), p=chances)

    topics = np.exp(random.normal(0, 0.5, n_terms) + deviations(3.0, n_topics))
    topics /= topics.sum(axis=1, keepdims=True)
    by_class, together = deviations(1.0, n_classes), deviations(0.8, n_classes, n_topics)
    y = random.integers(n_classes, size=n_documents)
    shares = random.dirichlet(np.full(n_topics, _ALPHA), n_documents)
    tilt = np.eye(n_classes)[y], by_class[:, None] + together
    counts = draw_words(shares, topics, random.poisson(length, n_documents), random, *tilt)
    return Planted(counts, y, topics, by_class, shares, together)


def simulate_disclda(
    n_documents: int = 1000,
    n_terms: int = 300,
    n_class_topics: int = 2,
    n_shared_topics: int = 2,
    *,
    n_classes: int = 3,
    length: float = 80,
    random_state: int = 0,
) -> Planted:
    """The block T. `effects` holds each topic's class, or -1 for a shared one."""
    random = np.random.default_rng(random_state)
    owners = topic_owners(n_classes, n_class_topics, n_shared_topics)
    y = random.integers(n_classes, size=n_documents)
    own_shares = random.dirichlet(np.full(n_class_topics + n_shared_topics, _ALPHA), n_documents)
    shares = np.einsum("dlk,dk->dl", block_transform(owners)[y], own_shares)
    return _draw(shares, y, owners, n_terms, length, random)


def draw_words(
    shares: np.ndarray,
    topics: np.ndarray,
    lengths: np.ndarray,
    random: np.random.Generator,
    design: np.ndarray | None = None,
    tilt: np.ndarray | None = None,
) -> sparse.csr_array:
    """Draw each document's words from its mixture of `topics` (K x terms).

    `design` (documents x features) tilts them by `tilt`: features x K x terms, or features x 1 x
    terms for a tilt that the topics share.
    """
    rows = []
    step = max(1, 2_000_000 // topics.size)
    for chunk in (slice(start, start + step) for start in range(0, len(shares), step)):
        words = topics[None]
        if design is not None and tilt is not None:
            words = words * np.exp(np.tensordot(design[chunk], tilt, 1))
        weights = shares[chunk] / words.sum(axis=2)
        probabilities = (weights[:, None, :] @ words)[:, 0]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        rows.append(sparse.csr_array(random.multinomial(lengths[chunk], probabilities)))
    return sparse.vstack(rows, format="csr")


def _draw(
    shares: np.ndarray,
    y: np.ndarray,
    effects: np.ndarray,
    n_terms: int,
    length: float,
    random: np.random.Generator,
) -> Planted:
    topics = random.dirichlet(np.full(n_terms, _ETA), shares.shape[1])
    counts = draw_words(shares, topics, random.poisson(length, len(y)), random)
    return Planted(counts, y, topics, np.zeros(n_terms), shares, effects)
