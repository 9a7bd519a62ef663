"""Small corpora with known structure, for tests of every layer."""

import numpy as np
import polars as pl
import pytest

THEMES = {
    "food": "soup bread pasta salad sauce cheese dessert steak flavor portion",
    "staff": "waiter manager hostess server greeted apology smile staff order attention",
    "room": "music lighting patio chairs decor window booth noise terrace candles",
}
PRAISE = {"food": "delicious fresh", "staff": "friendly helpful", "room": "cozy charming"}
COMPLAINT = {"food": "bland stale", "staff": "rude careless", "room": "cramped dirty"}


def make_reviews(n=600, seed=0):
    """Reviews of three themes, in which the stars decide between praise and complaint."""
    random = np.random.default_rng(seed)
    stars = random.integers(1, 6, n)
    texts = []
    for rating in stars:
        theme = random.choice(list(THEMES))
        sentences = []
        for _ in range(random.integers(3, 7)):
            opinions = PRAISE if random.random() < (rating - 0.5) / 5 else COMPLAINT
            first, second, third = random.choice(THEMES[theme].split(), 3)
            opinion = random.choice(opinions[theme].split())
            sentences.append(f"The {first} and the {second} with {third} were {opinion}.")
        texts.append(" ".join(sentences))
    days = random.integers(0, 1000, n).astype("timedelta64[D]")
    return pl.DataFrame(
        {
            "text": texts,
            "stars": stars,
            "verdict": np.where(stars >= 4, "liked", "disliked"),
            "city": random.choice(["Lyon", "Osaka", "Quito"], n),
            "date": np.datetime64("2020-01-01") + days,
        }
    )


@pytest.fixture(scope="session")
def reviews():
    return make_reviews()


@pytest.fixture(scope="session", name="make_reviews")
def review_maker():
    return make_reviews
