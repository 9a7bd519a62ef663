"""What outputs may say of the columns beside the text. Every byte of them is searched."""

import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import topictilt as tt
from tests.conftest import make_reviews
from topictilt.analysis import release_0_1
from topictilt.cli import main
from topictilt.read.notes import without_examples
from topictilt.store import Record

SMALL = {"smallone": 1, "smallfour": 4}
LARGE = {"largefive": 5, **{f"large{letter}": 29 for letter in "abcdefghij"}}
FIT = {"text": "text", "by": "stars", "topics": 2}


def content(path):
    """The report's data is plain JSON. Models and workbooks are archives."""
    if path.is_dir():
        return b"".join(map(content, path.iterdir()))
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def found(path, *words):
    held = content(path)
    return {w for w in words if w.encode() in held or w.encode("utf-32-le") in held}


def survey(seed=0, domain="@first.example"):
    """Each address fixes the stars, and one of them signs its texts."""
    sizes = SMALL | LARGE
    who = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    data = make_reviews(len(who), seed).select(
        "text",
        stars=pl.Series(who % 3 + 1),
        email=pl.Series([f"{name}{domain}" for name in sizes]).gather(who),
        ticket=pl.format("ticket-{}", pl.int_range(pl.len())),
    )
    closing = pl.when(pl.col("email").str.starts_with("largea")).then(pl.lit(" Cheerio."))
    verdict = pl.col("stars").replace_strict({1: " Awful.", 2: " Middling.", 3: " Superb."})
    return data.with_columns(pl.col("text") + verdict + closing.otherwise(pl.lit("")))


@pytest.fixture(scope="module", params=[None, "20MB"], ids=["in memory", "streamed"])
def fit(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "survey.csv"
    data = survey()
    if request.param:
        data = data.with_columns(pl.col("text").repeat_by(50).list.join(" "))
    data.write_csv(file)

    def fit(**options):
        analysis = tt.fit(file, **FIT, memory=request.param, **options)
        assert bool(analysis.summary["streaming"]) == bool(request.param)
        return analysis

    return fit


@pytest.fixture(scope="module")
def named():
    return tt.fit(survey(), **FIT, group="email", segment="email", id="ticket")


def write_all(analysis, folder, quotes=None):
    analysis.write(folder, quotes)
    analysis.export(folder / "tables.xlsx")
    tt.save(analysis, folder / "saved.tilt")
    (folder / "notebook.html").write_text(analysis._repr_html_(), encoding="utf-8")
    return folder


def test_a_guessed_column_clusters_and_is_never_shown(fit, tmp_path):
    analysis = fit()
    assert analysis.summary["group"] == "email" and analysis.options.group is None
    assert not found(write_all(analysis, tmp_path / "fit"), "@first")
    again = tt.load(tmp_path / "fit" / "model.tilt").apply(survey())
    assert again.summary["groups"] == len(SMALL | LARGE)
    assert not found(write_all(again, tmp_path / "again"), "@first")


def test_small_groups_have_no_row_without_quotes(fit, tmp_path):
    analysis = fit(group="email", segment="email", id="ticket", quotes=False)
    write_all(analysis, tmp_path)
    analysis.export(tmp_path / "places.csv", "positions")
    assert found(tmp_path, "largeb", *SMALL) == {"largeb"}
    assert found(tmp_path / "report.html", "For privacy, the rows of")
    with_ids = {path.name for path in tmp_path.iterdir() if found(path, "ticket-")}
    assert with_ids - {"passages.csv", "passages.xlsx"} == {"documents.csv", "tables.xlsx"}


def test_a_fit_with_quotes_keeps_small_groups_but_not_in_its_model(named, tmp_path):
    named.write(tmp_path / "own")
    assert found(tmp_path / "own" / "positions.csv", *SMALL) == set(SMALL)
    assert found(tmp_path / "own" / "model.tilt", "largefive", *SMALL) == {"largefive"}
    named.write(tmp_path / "sent", quotes=False)
    named.report(tmp_path / "sent" / "other.html", quotes=False)
    assert not found(tmp_path / "sent", *SMALL)
    for name in "positions", "topic_trends", "segment_importance":
        assert found(tmp_path / "sent" / f"{name}.csv", *LARGE) == set(LARGE)
    notes = tt.load(tmp_path / "sent" / "model.tilt").summary["notes"]
    assert sum("2 groups with fewer than 5" in note for note in notes) == 1


@pytest.mark.parametrize("seed", [1, 0], ids=["new texts", "the same texts"])
def test_a_report_on_new_data_shows_no_group_of_the_training_data(named, seed, tmp_path):
    assert named.table("signature_terms")["top_group"].str.contains("@first").any()
    write_all(named.apply(survey(seed, "@second.example")), tmp_path)
    assert found(tmp_path, "@first", "@second") == {"@second"}


def test_the_training_data_keeps_its_positions_and_signatures(named):
    again = named.apply(survey())
    for name in "positions", "signature_terms":
        assert again.table(name).equals(named.table(name))


def test_a_trend_over_dates_stays_when_the_days_are_groups():
    analysis = tt.fit(make_reviews(80), "text", "date", topics=2, group="date", quotes=False)
    assert analysis.shown().topic_trends().equals(analysis.topic_trends())


def test_an_old_file_tells_a_guess_by_its_settings(tmp_path):
    released = Path(__file__).parents[1] / "saved" / "format_1" / "analysis-number.tilt"
    with zipfile.ZipFile(released) as old, zipfile.ZipFile(tmp_path / "old.tilt", "w") as guessed:
        manifest = json.loads(old.read("manifest.json"))
        manifest["root"]["fields"]["summary"]["items"]["settings"]["items"]["group"] = None
        for name in old.namelist():
            content = json.dumps(manifest) if name == "manifest.json" else old.read(name)
            guessed.writestr(name, content)
    loaded = tt.load(tmp_path / "old.tilt")
    assert loaded.options.group is None and loaded.summary["group"] == "diner"
    assert loaded.positions().is_empty() and loaded.topic_trends(covariate="diner").is_empty()


def test_an_old_file_opens_whole_and_is_sent_on_without_its_small_groups(tmp_path):
    loaded = tt.load(Path(__file__).parents[1] / "saved" / "format_1" / "analysis-number.tilt")
    assert loaded.positions()["documents"].to_list() == [4] * 20
    with pytest.warns(UserWarning, match="fitted by topictilt 0.1"):
        loaded.save(tmp_path / "model.tilt")
    sent = tt.load(tmp_path / "model.tilt")
    assert sent.positions().is_empty() and sent.topic_trends(covariate="diner").is_empty()


def test_saving_an_old_fit_warns_of_its_rare_words_every_time(named, tmp_path, recwarn):
    named.save(tmp_path / "new.tilt")
    assert not recwarn.list
    path = Path(__file__).parents[1] / "saved" / "format_1" / "analysis-number.tilt"
    for name in "once.tilt", "twice.tilt":
        with pytest.warns(UserWarning, match="only one or two texts"):
            tt.load(path).save(path := tmp_path / name)


def test_no_sendable_note_quotes_a_cell(tmp_path, capsys):
    data = make_reviews(80).select(
        "text",
        stars=pl.col("stars").cast(pl.String),
        city=pl.col("city"),
        price=pl.format("{},25 €", pl.int_range(80) % 7),
    )
    data[0, "stars"], data[1, "city"], data[2, "price"] = "ask Quill", "Vetchby", "7391,25 €"
    data[1, "text"], data[3, "city"] = "", "oSAKa"
    file = tmp_path / "survey.csv"
    data[[2, 0, 1, *range(3, 80)]].write_csv(file)
    secrets = {"ask Quill", "Vetchby", "oSAKa", "7391,25"}
    options = ["--text", "text", "--by", "stars", "--control", "city", "--control", "price"]
    for flag, shown in ("--quotes", secrets), ("--no-quotes", set()):
        out = tmp_path / flag.strip("-")
        assert not main(["fit", str(file), *options, "--topics", "2", flag, "--out", str(out)])
        printed = " ".join("".join(capsys.readouterr()).split())
        assert {secret for secret in secrets if secret in printed} == shown
        assert found(out, *secrets) == shown
        assert not found(out / "model.tilt", *secrets)


def test_no_sendable_note_quotes_a_closing_row(tmp_path):
    file = tmp_path / "survey.csv"
    data = make_reviews(80).select("city", "text", stars=pl.col("stars") + 0.125)
    file.write_text(data.write_csv() + "Source: Ada Quill,,\n", encoding="utf-8")
    analysis = tt.fit(file, **FIT)
    for quotes, shown in (True, {"Ada Quill", ".125'."}), (False, set()):
        analysis.write(tmp_path / "out", quotes)
        assert found(tmp_path / "out", "Ada Quill", ".125'.") == shown


def test_no_sendable_note_names_the_file_of_a_document(tmp_path):
    folder, data = tmp_path / "texts", make_reviews(40)
    folder.mkdir()
    names = [f"{row}.txt" for row in range(39)]
    for name, text in zip([*names, "quill.txt"], data["text"], strict=True):
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "vetch.odt").write_bytes(b"PK")
    data[:39].select("stars", file=pl.Series(names)).write_csv(folder / "metadata.csv")
    analysis = tt.fit(folder, **FIT)
    assert "quill.txt" in " ".join(analysis.summary["notes"])
    analysis.write(tmp_path / "out", quotes=False)
    assert not found(tmp_path / "out", "quill.txt", "vetch.odt")


@pytest.mark.parametrize("role", ["by", "prevalence"])
def test_a_small_group_has_no_row_as_a_level_either(role, tmp_path):
    data = survey().with_columns(stars=make_reviews(len(survey()))["stars"])
    roles = {"by": "stars", role: "email"}
    if role == "by":
        data = data.filter(~pl.col("email").str.starts_with("smallone"))
        roles = {"by": ["stars", "email"], "interaction": "stars:email"}
    analysis = tt.fit(data, "text", **roles, topics=2, group="email")
    analysis.write(tmp_path, quotes=False)
    naming = {path.stem for path in tmp_path.glob("*.csv") if found(path, *SMALL)}
    assert naming == ({"documents"} if role == "by" else set())  # as classes to predict
    assert found(tmp_path / "topic_trends.csv", "largefive")


@pytest.mark.parametrize("role", ["control", "prevalence"])
def test_only_the_model_names_a_small_group_that_is_a_level(role, tmp_path):
    data = survey().with_columns(stars=make_reviews(len(survey()))["stars"])
    analysis = tt.fit(data, **FIT, **{role: "email"}, group="email")
    analysis.write(tmp_path / "fit", quotes=False)
    loaded = tt.load(tmp_path / "fit" / "model.tilt")
    loaded.apply(data).write(tmp_path / "again", quotes=False)
    loaded.apply(data[:-20]).write(tmp_path / "other", quotes=False)
    assert {path.name for path in tmp_path.glob("*/*") if found(path, *SMALL)} == {"model.tilt"}
    assert found(tmp_path / "fit" / "summary.json", *LARGE) == set(LARGE)
    assert len(loaded.summary["columns"]["email"]["levels"]) == len(SMALL | LARGE)
    assert "smallfour@first.example" in analysis.summary["columns"]["email"]["levels"]
    assert loaded.predict(data).equals(analysis.predict(data))


@pytest.mark.parametrize(
    "note",
    [
        "Skipped 1 footer row in a.csv: 'Source: Quill'.",
        "Column 'y' has no usable number in 2 of 80 rows (blank, 'ask (Quill)').",
        "In column 'y', values such as '4 - Quill' were read as 4.",
        "In column 'y', spellings were merged into one level: 'Quill', 'quill' as 'Quill'.",
        "In column 'y', no usable row has 'Quill'.",
        "The metadata has no row for 1 file ('Quill.txt'), so the other columns are blank there.",
        "Terms that few groups use were left out (2), such as Quill, vetch.",
        "Read 'Quill.txt' and 2 more as cp1252.",
        "Left out 'Quill.txt'.",
    ],
)
def test_an_old_note_keeps_its_cells_until_it_is_sent_on(note):
    (upgraded,) = release_0_1.upgrade(Record("any", {"notes": (note,)}, {})).fields["notes"]
    assert "Quill" in upgraded and "Quill" not in without_examples(upgraded)
