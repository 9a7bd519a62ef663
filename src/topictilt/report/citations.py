"""Each model's name in a methods paragraph, and its source."""

from typing import NamedTuple


class Citation(NamedTuple):
    model: str
    short: str
    full: str


CITATIONS = {
    "irtm": Citation(
        "the inverse regression topic model",
        "Rabinovich and Blei 2014",
        "Rabinovich, M. and Blei, D. M. (2014). The inverse regression topic model. ICML.",
    ),
    "mnir": Citation(
        "multinomial inverse regression",
        "Taddy 2013",
        "Taddy, M. (2013). Multinomial inverse regression for text analysis. Journal of the "
        "American Statistical Association, 108(3), 755–770.",
    ),
    "slda": Citation(
        "supervised latent Dirichlet allocation",
        "Blei and McAuliffe 2007",
        "Blei, D. M. and McAuliffe, J. D. (2007). Supervised topic models. NIPS.",
    ),
    "dmr": Citation(
        "a Dirichlet-multinomial regression topic model",
        "Mimno and McCallum 2008",
        "Mimno, D. and McCallum, A. (2008). Topic models conditioned on arbitrary features with "
        "Dirichlet-multinomial regression. UAI.",
    ),
    "sage": Citation(
        "a sparse additive generative model",
        "Eisenstein, Ahmed and Xing 2011",
        "Eisenstein, J., Ahmed, A. and Xing, E. P. (2011). Sparse additive generative models of "
        "text. ICML, 1041–1048.",
    ),
    "disclda": Citation(
        "DiscLDA",
        "Lacoste-Julien, Sha and Jordan 2008",
        "Lacoste-Julien, S., Sha, F. and Jordan, M. I. (2008). DiscLDA: Discriminative learning "
        "for dimensionality reduction and classification. NIPS, 897–904.",
    ),
}
