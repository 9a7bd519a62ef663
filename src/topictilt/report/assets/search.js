// Word search: a term's tilt, its topics, what follows it, and examples.

const MOST_OFFERED = 14;
const WORD_PAGE = 5;
const REASONS = {
  term: "is a term",
  "in phrases": "is counted only inside longer terms",
  new: "is not a term of the saved model, so it has no tilt",
  "stop word": "is a stop word of the language, and is not counted",
  "own stop word": "is on this fit's own list of stop words, and is not counted",
  signature: "was left out as a signature: so few groups use it that it tells who is writing",
};

const quoted = (text) => `“${text}”`;
const termEntries = () => [...entries().values()].filter(({ kind }) => kind === "term");
const isInside = (key, longer) => longer !== key && ` ${longer} `.includes(` ${key} `);

/** Why a word has no card. What the page cannot tell apart, it names as possible. */
function reasonFor({ kind, typed }) {
  if (kind) return REASONS[kind];
  if (/^(?:[\d.,:]+(?:s|st|nd|rd|th|[ap]m)?|\p{L})$/iu.test(typed) && !IS_DENSE.test(typed))
    return "is a number or a single letter, and those are not counted";
  const { stemmed, unnamed, lacking, applied } = payload.reading;
  const causes = [
    applied
      ? "was too rare in the fit's texts to be a term, though these texts may use it"
      : "is too rare to be a term, or is not in the texts",
    stemmed && "is a rare form that stemming counts under another",
    unnamed &&
      "is a signature or one of this fit's own stop words, not all of which are named here",
    lacking && `is among the ${whole(lacking)} rarest terms, which only word_effects.csv has`,
  ];
  return causes.filter(Boolean).join("; or it ");
}

/** An unknown word without spaces falls into characters, and one of those may well be known. */
const isSpeltOut = (pieces) =>
  pieces.every(({ typed }) => typed.length === 1) && pieces.some(({ kind }) => !kind);

function explainMiss(typed, entry) {
  const pieces = piecesOf(typed);
  if (!pieces.length) return [`${quoted(typed)} holds no word, and punctuation is not counted.`];
  const key = keyOf(typed);
  // Without spaces, the page cannot tell where the segmenter would cut.
  if (!entry && IS_DENSE.test(typed) && termEntries().some((other) => isInside(key, other.key)))
    return [`${quoted(typed)} is not a term itself, but is in longer ones.`];
  const isOne = pieces.length === 1 || (IS_DENSE.test(typed) && isSpeltOut(pieces));
  if (entry || isOne) return [`${quoted(typed)} ${reasonFor({ ...entry, typed })}.`];
  const each = pieces.flatMap((piece) => [
    " ",
    piece.kind === "term" ? wordLink(piece.term) : quoted(piece.typed),
    ` ${reasonFor(piece)}.`,
  ]);
  return [`${quoted(typed)} is not one term, so it has no count or tilt of its own.`, ...each];
}

/** Other terms: those that hold the query's words, then those that are spelt alike. */
function otherTerms(key) {
  const bare = (text) => text.replace(/[-\s'.]/g, "");
  const [query, shortest] = [bare(key), payload.reading.stemmed ? 3 : Infinity];
  const distance = ({ key: other }, text = bare(other)) =>
    [
      text === query,
      isInside(key, other),
      text.startsWith(query) || (text.length >= shortest && query.startsWith(text)),
      text.includes(query),
    ].indexOf(true);
  return termEntries()
    .filter((entry) => entry.key !== key)
    .map((entry) => [distance(entry), entry.term])
    .filter(([far]) => far >= 0)
    .sort((a, b) => a[0] - b[0])
    .map(([, term]) => term);
}

function showSearch(text) {
  const typed = text.trim().replace(/\s+/g, " ");
  const entry = typed ? lookUp(typed) : undefined;
  const key = entry?.key ?? keyOf(typed);
  const isTerm = entry?.kind === "term";
  const said = [];
  if (typed && !isTerm) said.push(...explainMiss(typed, entry));
  else if (isTerm && wordsOf(typed).some((t) => t.key !== folded(typed.slice(t.start, t.end))))
    said.push(`The texts were stemmed, so ${quoted(typed)} is counted as ${quoted(entry.term)}.`);
  const others = typed && !key ? [] : otherTerms(key);
  const more =
    typed && others.length > MOST_OFFERED ? ` and ${whole(others.length - MOST_OFFERED)} more` : "";
  const offer = [
    typed ? "Other terms: " : "Try: ",
    ...joined(others.slice(0, MOST_OFFERED).map(wordLink)),
    more,
  ];
  one("#matches").replaceChildren(
    element("span", { className: "verdict" }, said),
    element("span", { className: "offered" }, others.length ? offer : []),
  );
  const detail = isTerm ? describeTerm(entry) : describeUses(typed, key, entry);
  one("#word-detail").replaceChildren(...detail.filter(Boolean));
}

const part = (title, items) =>
  [items].flat().length ? element("div", {}, element("h4", {}, title), items) : null;

const termHeading = ({ term, documents }) =>
  element(
    "h3",
    {},
    term,
    element(
      "small",
      {},
      documents == null ? "" : ` in ${counting(documents, "document")}${inSample()}`,
    ),
  );

function examplesOf(entry, rows = passagesWith(entry)) {
  const rest = "Search your own file for every use. Rows count from 0, as in documents.csv.";
  if (rows.length)
    return pager(
      rows,
      "neutral",
      payload.reading.column,
      `These are the passages that this page holds. ${rest}`,
      WORD_PAGE,
    );
  const held = new Set(passages().map((row) => row.excerpt)).size;
  return aside(
    held
      ? `To stay small, this page holds ${counting(held, "passage")}, and none uses this term. ${rest}`
      : "This report quotes nothing: it was made without quotes, or without the texts.",
  );
}

/** What is no term can still be read in the passages. */
function describeUses(typed, key, entry) {
  if (["in phrases", "new"].includes(entry?.kind))
    return [termHeading(entry), part("Examples", examplesOf(entry))];
  const rows = key && !entry ? passagesWith({ term: null, key }) : [];
  return rows.length ? [part(`Passages with ${quoted(typed)}`, examplesOf(null, rows))] : [];
}

function describeTerm(entry) {
  const { term } = entry;
  const effects = rowsOf("terms", { term });
  const isCurrent = (row) => row.contrast === place().contrast;
  const others = effects.filter((row) => !isCurrent(row) && row.tone !== "unclear");
  const counted = (name, count) =>
    element("p", { className: "counted" }, name, element("span", {}, count));
  const inTopics = ({ contrast }) => rowsOf("words", { term, contrast }).filter(isSided);
  const homes = rowsOf("term_topics", { term }).filter((row) => topics.has(row.topic));
  const columns = [
    part(
      "Its topics, by share of its uses",
      homes.map((row) => counted(topicLink(row.topic), percent(row.share, 0))),
    ),
    part(
      "The next term, in a sample of the texts",
      rowsOf("followers", { term }).map((row) => counted(`… ${row.next}`, counting(row.count, "text"))),
    ),
  ];
  const removed = [...entries().values()].find(
    ({ kind, key }) => ["signature", "own stop word"].includes(kind) && isInside(entry.key, key),
  );
  const alone = effects[0]?.documents;
  const apart = `Longer terms are counted apart. Its tilt and topics rest on the ${counting(alone, "document")} with a use outside them.`;
  const elsewhere = "To stay small, this page lacks its tilt. See word_effects.csv.";
  return [
    termHeading(entry),
    ...effects
      .filter(isCurrent)
      .map((row) => element("p", { className: "lede" }, describeTilt(row, inTopics(row)))),
    !effects.length && payload.data.terms && aside(elsewhere),
    alone < entry.documents && aside(apart),
    removed && aside(`Uses in removed phrases, such as ${quoted(removed.term)}, are not counted.`),
    part(
      "In other comparisons",
      others.map((row) => element("p", {}, describeTilt(row))),
    ),
    element("div", { className: "columns" }, columns, part("Examples", examplesOf(entry))),
  ];
}

/** `listed` holds the term's rows in the lists of topics where it leans. */
function describeTilt({ contrast, estimate, lower, upper, tone, texts_only }, listed = []) {
  const sides = payload.comparisons[contrast];
  if (estimate == null) return ["Too rare here to estimate a tilt."];
  const [more, less] = estimate < 1 ? ["low", "high"] : ["high", "low"];
  const times = (ratio) => rough(estimate < 1 ? 1 / ratio : ratio);
  const ends = (estimate < 1 ? [upper, lower] : [lower, upper]).map(times).join(" to ");
  const name = (side) => (sides === comparison() ? sideName(side) : element("b", {}, sides[side]));
  const leans = listed.flatMap((row) => [
    "In ",
    topicLink(row.topic),
    ", it leans to ",
    name(row.tone),
    row.texts_only ? ", at least in these texts. " : ". ",
  ]);
  const unclear = leans.length
    ? [...leans, "Over all topics the tilt is not clear. On the same subjects, the estimate is "]
    : ["No clear tilt. On the same subjects, the estimate is "];
  const clear = [`${texts_only ? "In these texts, on" : "On"} the same subjects, it is used `];
  const unsure = "It is not shown to hold across groups, and may be the habit of a few.";
  const isGap = sides.kind === "interaction";
  const byChance = tone === "unclear" && (lower > 1 || (upper != null && upper < 1));
  return [
    isGap ? `This interaction is in ${sides.gap || "two gaps"}. ` : "",
    ...(tone === "unclear" ? unclear : isGap ? ["As a ratio of rates, the gap is "] : clear),
    `${times(estimate) === "1" ? "about" : `${times(estimate)} times`} as ${isGap ? "high" : "often"} for `,
    name(more),
    " as for ",
    name(less),
    sides.kind === "date" ? ", on a straight-line trend" : "",
    lower == null ? "." : ` (95% interval ${ends}).`,
    texts_only ? ` ${unsure}` : "",
    byChance ? " Among so many terms, some intervals exclude 1 by chance." : "",
  ];
}
