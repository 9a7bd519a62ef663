"""All that is known of release 0.1's files: model files of format 1, and output folders."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from topictilt.analysis import privacy
from topictilt.analysis.state import AnalysisState
from topictilt.models.stack.predictor import StackedPredictor, TopicShares, WordFeatures
from topictilt.read.notes import with_examples
from topictilt.store import Record
from topictilt.tables import REPORT, SUMMARY

VERSION = "0.1.0"
# Its fits did not record how many texts use each word, and their predictions need every one.
RARE_WORDS = (
    "This model was fitted by topictilt 0.1, so its file can hold words that only one or two texts "
    "use. Fit it again before you send it on."
)

# Format 1 names an object's class. An estimator's name is still its tag.
_SAME_WORD = (
    "Analysis Options Naming Interaction Contrast Design Lexicon Topics Scaling Levels "
    "Prevalence History Tempering Line Lasso Scorer Curve"
)
_TAGS = {name: name.lower() for name in _SAME_WORD.split()} | {
    "Encoding": "column-features",
    "Layout": "designs",
    "Preprocessor": "text-preprocessor",
    "CountPreprocessor": "count-preprocessor",
    "Grams": "ngrams",
    "Speller": "subwords",
    "Wording": "em-parameters",
    "Averages": "running-averages",
    "Stream": "online-fit",
    "SparseStream": "sparse-online-fit",
    "Predictor": "predictors",
    "Errors": "conformal-errors",
}
# Format 1 has cells and the names of files anywhere in a note. Each pattern ends with those.
_NOTES = {
    r"(Skipped [\d,]+ footer rows? in .*?): (.*)\.": r"\1.",
    r"(Column '.*?' has no usable \w+ in [\d,]+ of [\d,]+ rows) \((.*)\)\.": r"\1.",
    r"(Column '.*?' was read with decimal commas), as in (.*)\.": r"\1.",
    r"(In column '.*?'), values such as (.*)\.": r"\1, units or labels were ignored.",
    r"(In column '.*?'), ('.*') was read with '\.' as .*": r"\1, '.' is the decimal mark.",
    r"(In column '.*?', spellings were merged into one level): (.*)\.": r"\1.",
    r"(In column '.*?'), no usable row has (.*)\.": r"\1, some levels have no usable row.",
    r"(The metadata has no row for [\d,]+ files?) \((.*)\), so the other .*": r"\1.",
    r"(Terms that few groups use were left out \([\d,]+\)), such as (.*)\.": r"\1.",
    r"(Read [\d,]+ files?): (.*)\.": r"\1.",
    r"Read (['\"].* as [\w-]+)\.": "Some files were not in UTF-8.",
    r"Left out (?!of the fit)(.*)\.": "Left out some files.",
}

# An output folder has no record of its files, so tables are known by their headers.
_EFFECT = "estimate,lower,upper,q_value"
_WORDS = (
    f"covariate,level,side,term,score,probability,{_EFFECT},documents,groups,"
    "percent_low,percent_high"
)
_HEADERS = {
    "topics.csv": "topic,label,share,top_words,frex_words,coherence,exclusivity,unused,stability",
    "words.csv": f"topic,{_WORDS}",
    "general_words.csv": _WORDS,
    "documents.csv": "row,(.+,)?(topic_[0-9]+|predicted_.+),.*excluded",
    "examples.csv": "topic,covariate,level,side,row,value,score,excerpt,highlights",
    "disagreements.csv": "row,covariate,observed,predicted,excerpt",
    "word_effects.csv": f"term,covariate,level,{_EFFECT},documents,groups",
    "topic_word_effects.csv": f"topic,term,covariate,level,{_EFFECT},documents,groups",
    "topic_effects.csv": f"topic,covariate,level,{_EFFECT}",
    "topic_trends.csv": "topic,covariate,value,label,share,lower,upper",
    "importance.csv": "topic,covariate,separation,separation_lower,separation_upper,association,"
    "lower,upper,explained,rank",
    "segment_importance.csv": "topic,covariate,segment_column,segment,documents,share,"
    "association,lower,upper",
    "positions.csv": "group,covariate,level,documents,observed,position,lower,upper",
    "topic_correlations.csv": "topic,other,correlation",
    "scores.csv": "covariate,method,folds,documents,r2,mae,accuracy,log_loss",
    "topic_search.csv": "topics,log_likelihood,error,coherence,chosen",
    "signature_terms.csv": "term,documents,effective_groups,top_group",
    "model_topics.csv": "topic,role,level,coefficient",
    "loadings.csv": "term,covariate,level,loading",
}
# A file that is this much newer than its summary was edited or put there later.
_WRITING_SECONDS = 300


def upgrade(record: Record) -> Record:
    """One object as format 2 holds it. The objects inside it are already built."""
    tag, fields = _TAGS.get(record.tag, record.tag), dict(record.fields)
    if tag in ("text-preprocessor", "count-preprocessor"):
        fields["subwords"] = fields.pop("speller")
        for old, new in ("term", "term"), ("word", "word"), ("part", "subword"):
            fields[f"{new}_ngrams"] = fields.pop(f"{old}_grams")
    if tag == "Column":
        tag = f"{fields.pop('kind')}-column"
        del fields["notes"]
    if "notes" in fields:
        fields["notes"] = tuple(map(_upgrade_note, fields["notes"]))
    if tag == "analysis":
        fields["summary"]["notes"] = list(map(_upgrade_note, fields["summary"]["notes"]))
        fields["designs"] = fields.pop("layout")
        # A guessed group stood among the options as if it had been named.
        options = replace(fields["options"], group=fields["summary"]["settings"]["group"])
        state = AnalysisState(**fields | {"options": options})
        positions = state.general_tables.get("positions")
        if options.named_group is None:
            state = privacy.with_only_groups(state, ())
        elif positions is not None:
            large = positions.filter(positions["documents"] >= privacy.FEWEST_DOCUMENTS)["group"]
            state = replace(state, large_groups=tuple(dict.fromkeys(large)))
        fields = {name: getattr(state, name) for name in (*fields, "large_groups")}
    if tag == "scorer":
        fields = {name.replace("topic_", "dense_"): value for name, value in fields.items()}
    if tag == "predictors":
        model = StackedPredictor({name: len(c.levels) for name, c in fields["columns"].items()})
        model.sources_ = [WordFeatures(), TopicShares(fields.pop("topics"))]
        model.stacks_, model.class_shares_ = fields.pop("stacks"), {}
        fields["model"] = model
    if tag == "online-fit":
        fields["params"] = fields.pop("wording")
    fitted = {"online_fit_" if k == "stream_" else k: v for k, v in record.fitted.items()}
    if "unseen_" in fitted:  # These documents had no weights.
        fitted["unseen_"] = (*fitted["unseen_"], np.ones(len(fitted["unseen_"][0])))
    return Record(tag, fields, fitted)


def _upgrade_note(note: str) -> str:
    for pattern, sentence in _NOTES.items():
        if found := re.fullmatch(pattern, note, re.DOTALL):
            return with_examples(found.expand(sentence), found.groups()[-1])
    return note


def wrote(path: Path) -> bool:
    """Whether a file beside a summary of that release is one of its outputs."""
    if path.stat().st_mtime > (path.parent / SUMMARY).stat().st_mtime + _WRITING_SECONDS:
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        if path.name == REPORT:
            return any(line.startswith("<footer>Made with topictilt ") for line in file)
        header = file.readline(2**20).rstrip("\n")
    return path.name in _HEADERS and bool(re.fullmatch(_HEADERS[path.name], header))
