"""The stack's own model: a few weights that turn columns of evidence into log odds."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear
from scipy.special import expit, log_expit, log_softmax, softmax

_MOST_STEPS = 40
_MOST_HALVINGS = 12
_TOLERANCE = 1e-5  # of the loss for one document


def probabilities(scores: np.ndarray) -> np.ndarray:
    return expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)


def log_loss(scores: np.ndarray, targets: np.ndarray) -> float:
    """The summed cross-entropy. Targets may lie anywhere between 0 and 1."""
    if scores.shape[1] == 1:
        return float(((1 - targets) * scores - log_expit(scores)).sum())
    return float(-(targets * log_softmax(scores, axis=1)).sum())


def fit_weights(
    values: np.ndarray,
    targets: np.ndarray,
    penalties: np.ndarray,
    positive: np.ndarray,
    start: np.ndarray,
) -> np.ndarray:
    """Minimise the penalised cross-entropy by Newton steps within bounds.

    `values` is documents x scores x columns. `penalties` pull each column's weight towards zero, in
    imagined documents, and the weights marked `positive` may not be negative.
    """
    if not len(values):
        return np.zeros_like(start)
    values, targets = values.astype(np.float64), targets.astype(np.float64)
    if targets.shape[1] > 1:
        values -= values.mean(axis=1, keepdims=True)
    flat = values.reshape(-1, len(start))
    # Penalties apply to columns of unit size, and in proportion to what one document tells.
    sizes = np.sqrt(np.einsum("ij,ij->j", flat, flat) / len(values))
    sizes[sizes < 1e-9] = 1
    flat /= sizes
    share = (targets.sum() + 0.5) / (targets.size + 1)
    penalties = penalties * share * (1 - share)
    lowest = np.where(positive, 0, -np.inf)

    def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (flat @ weights).reshape(targets.shape)
        return log_loss(scores, targets) + penalties @ weights**2 / 2, scores

    weights = start * sizes
    loss, scores = evaluate(weights)
    for _ in range(_MOST_STEPS):
        gradient, hessian = _derivatives(values, targets, probabilities(scores))
        gradient += penalties * weights
        step = _bounded_step(gradient, hessian + np.diag(penalties), lowest - weights)
        if -gradient @ step < _TOLERANCE * len(values) * share * (1 - share):
            return np.maximum(weights + step, lowest) / sizes
        for _ in range(_MOST_HALVINGS):
            next_loss, scores = evaluate(weights + step)
            if next_loss <= loss:
                break
            step /= 2
        weights, loss = weights + step, next_loss
    return np.maximum(weights, lowest) / sizes


def _derivatives(
    values: np.ndarray, targets: np.ndarray, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    flat = values.reshape(-1, values.shape[2])
    if targets.shape[1] == 1:
        spread = flat * np.sqrt(fitted * (1 - fitted))
    else:
        spread = values - fitted[:, None, :] @ values
        spread = spread.reshape(flat.shape) * np.sqrt(fitted).reshape(-1, 1)
    return (fitted - targets).ravel() @ flat, spread.T @ spread


def _bounded_step(gradient: np.ndarray, hessian: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    root = cholesky(hessian)
    goal = solve_triangular(root, -gradient, trans="T")
    return lsq_linear(root, goal, (lowest, np.inf), method="bvls").x
