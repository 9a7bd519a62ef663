"""`sharded`: counts on disk, or on a cluster, for any estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from topictilt.blocks.backends import backend_for
from topictilt.blocks.checkpoints import Journal
from topictilt.blocks.documents import Documents
from topictilt.blocks.shards import Shard, StoredDocuments
from topictilt.data.workspace import workspace
from topictilt.errors import TopicTiltError
from topictilt.options import FilePath
from topictilt.read.counts import count_table


@contextmanager
def sharded(
    counts: Any,
    scratch: FilePath | None = None,
    *,
    scheduler: Any = None,
    n_jobs: int | None = None,
) -> Iterator[Documents]:
    """Write counts to shards, and yield documents that every estimator takes in place of X.

    Parameters
    ----------
    counts : matrix or iterable of matrices
        Documents x terms. Several have the same columns, and are read one at a time.
    scratch : path, optional
        The folder in which the shards lie until the block ends. A cluster must share it.
    scheduler : str or distributed.Client, optional
        A Dask client, or its scheduler's address.
    n_jobs : int, optional
        The number of threads, without a scheduler.

    Yields
    ------
    Documents
        The counts, which are read from disk as needed.

    Examples
    --------
    >>> corpus = tt.simulate(200)
    >>> with tt.sharded(corpus.counts, "shards") as documents:
    ...     model = tt.LDA(4).fit(documents)
    """
    with workspace(scratch) as folder, backend_for(scheduler, n_jobs, [folder]) as backend:
        shards: list[Shard] = []
        for matrix in [counts] if hasattr(counts, "shape") else counts:
            for part in Documents.from_matrix(count_table(matrix, None, None).counts).parts:
                shards.append(Shard.write(folder / f"{len(shards)}.terms", part.load().counts))
        if len({shard.n_terms for shard in shards if shard.size}) != 1:
            raise TopicTiltError("Give one or more matrices, with the same number of columns.")
        yield StoredDocuments.of(shards, backend, Journal(folder))
