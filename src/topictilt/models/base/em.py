"""The choice between batch and online inference, which LDA and the IRTM share."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from topictilt.blocks.documents import Documents
from topictilt.errors import TopicTiltError
from topictilt.inference.estep import count_tokens
from topictilt.inference.fitting.batch import fit_batch
from topictilt.inference.fitting.online import OnlineFit, count_epochs
from topictilt.inference.fitting.problem import Covariates
from topictilt.inference.fitting.sparse_online import SparseOnlineFit
from topictilt.inference.topics import Topics
from topictilt.models.base.estimator import TopicModel
from topictilt.models.base.parameters import COUNT, NONE, Rules, one_of
from topictilt.threads import serial_blas

_BATCH_ONLY = "Topic-specific tilt and prevalence need fit with method='batch'."

# Many topics go on trading rare words for hundreds of passes, with no gain on held-out text.
_PATIENCE = 12
# Deviations follow the topics as these drift from their start, with no gain on held-out text.
# The more parameters there are for each token, the sooner a pass fits nothing but noise.
_SLACK_PER_PARAMETER, SLACKS = 300, (10, 80)


class EMTopicModel(TopicModel):
    """A topic model fitted by `method`. `online_fit_` holds what `partial_fit` needs to go on.

    Parameters
    ----------
    method : {"batch", "online"}
        Whether an M-step follows each pass, or each minibatch.
    tol : float
        Stop when any tilt moves by less than `tol` of its size, and the log likelihood per token
        gains less than `tol` / 10. After the twelfth pass, `tol` grows with the number of passes.
        With a tilt for each topic, it is 10 to 80 times as large: more, the fewer the tokens.
    batch_size : int
        The documents in a minibatch.
    total_samples : int or None
        The corpus's size, for `partial_fit`. By default, the documents seen so far.
    """

    _rules: ClassVar[Rules] = {
        **TopicModel._rules,
        "method": [one_of("batch", "online")],
        "batch_size": [COUNT],
        "total_samples": [COUNT, NONE],
    }
    n_components: int
    alpha: float
    eta: float
    method: str
    max_iter: int
    tol: float
    batch_size: int
    total_samples: int | None
    online_fit_: OnlineFit | SparseOnlineFit | None

    def _can_use(self, argument: str) -> bool:
        return super()._can_use(argument) and (argument != "prevalence" or self.method == "batch")

    @property
    def _ran_out_of_passes(self) -> bool:
        """Online inference makes a set number of steps, and has no test of convergence."""
        return self.method == "batch" and not self.converged_

    def _starting_topics(self, documents: Documents) -> Topics | None:
        return None

    def _start_online(
        self, documents: Documents, covariates: Covariates
    ) -> OnlineFit | SparseOnlineFit:
        return OnlineFit.start(documents, covariates, self._settings())

    def _fit_topics(self, documents: Documents, covariates: Covariates) -> None:
        self.online_fit_ = None
        if self.method == "batch":
            n_tokens = documents.reduce(count_tokens)
            with serial_blas():
                start = self._starting_topics(documents)
                settings = self._settings(patience=_PATIENCE)
                if covariates.n_specific:
                    per_token = self.n_components * documents.n_terms / max(n_tokens, 1)
                    slack = np.clip(_SLACK_PER_PARAMETER * per_token, *SLACKS)
                    settings = replace(settings, tolerance=self.tol * slack)
                fit = fit_batch(documents, covariates, settings, start)
            self.topics_, self.history_ = fit
            self.n_samples_seen_ = covariates.total_weight
            self.mean_length_ = n_tokens / covariates.total_weight
            return
        size = documents.n_documents
        self._learn(documents, covariates, count_epochs(size, self.batch_size, self._settings()))

    def _next_documents(self, X: Any) -> Documents:
        """The input of `partial_fit`, which goes on from any earlier fit."""
        if not hasattr(self, "topics_"):
            return self._training_documents(X)
        documents, n_topics = self._new_documents(X), len(self.topics_.words)
        if self.n_components != n_topics:
            raise TopicTiltError(
                f"The model has {n_topics} topics, and n_components is now {self.n_components}. "
                "Call fit to start again."
            )
        if len(self.topics_.specific_tilt) or len(self.topics_.prevalence.coefficients):
            raise TopicTiltError(_BATCH_ONLY)
        if self.online_fit_ is None:
            self.online_fit_ = OnlineFit.resume(
                self.topics_, self.n_samples_seen_, self.mean_length_
            )
        return documents

    def _learn(self, documents: Documents, covariates: Covariates, epochs: int = 1) -> None:
        """Go on from `online_fit_`, or start it."""
        if covariates.n_specific or covariates.prevalence is not None:
            raise TopicTiltError(_BATCH_ONLY)
        settings = self._settings()
        with serial_blas():
            online = getattr(self, "online_fit_", None) or self._start_online(documents, covariates)
            if covariates.design.shape[1] != len(online.scaling.mean):
                raise TopicTiltError("partial_fit cannot go on from a fit with further covariates.")
            seen = online.seen + covariates.total_weight
            size = self.total_samples or seen
            random = np.random.default_rng([self._seed(), int(online.seen)])
            for _ in range(epochs):
                online = online.learn(
                    documents, covariates, settings, random, self.batch_size, size
                )
        # Several epochs over the same documents must not pass for a larger corpus.
        self.online_fit_, self.n_samples_seen_ = replace(online, seen=seen), seen
        self.topics_, self.history_ = online.result(settings)
