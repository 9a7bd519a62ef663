// Passages to page through: a topic's, a side's or a word's.

const PER_PAGE = 3;

/** A few passages at a time, with their place in the list. `rest` says where to find more. */
function pager(rows, side, covariate, rest, size = PER_PAGE) {
  const [list, status] = [element("div"), element("span", { role: "status" })];
  let first = 0;
  const turn = (step) => {
    if (first + step < 0 || first + step >= rows.length) return;
    first += step;
    const last = Math.min(first + size, rows.length);
    list.replaceChildren(...rows.slice(first, last).map((row) => quotation(row, side, covariate)));
    status.textContent = `${last > first + 1 ? `${first + 1}–` : ""}${last} of ${whole(rows.length)}`;
    // A button that is truly disabled would drop the keyboard's focus.
    [earlier.ariaDisabled, later.ariaDisabled] = [first === 0, last === rows.length];
  };
  const [earlier, later] = [
    button("Previous", () => turn(-size)),
    button("Next", () => turn(size)),
  ];
  turn(0);
  const buttons = rows.length > size ? [earlier, later] : [];
  const controls = element("p", { className: "pages" }, buttons, status);
  return element("div", { className: "pager" }, controls, list, aside(rest));
}

const aside = (text) => element("p", { className: "aside" }, text);
const counting = (count, unit) => `${whole(count)} ${unit}${count === 1 ? "" : "s"}`;
const inSample = () =>
  payload.reading.sample ? ` in a sample of ${whole(payload.reading.sample)} documents` : "";

function whereTheRestIs(among, isSided) {
  const { isCut } = payload.reading;
  const file = isCut
    ? "passages.csv and the passages table have every passage, with its topic."
    : "documents.csv and the documents table give every row's topic shares.";
  if (among == null) return file;
  const count = `${counting(among, isCut ? "passage" : "document")}${isSided ? " on this side" : ""}`;
  return `This is the leading topic of ${count}${inSample()}. ${file}`;
}

/** Among many levels, "the rest" is shown by the other levels' own excerpts, taking turns. */
function otherLevels(topic) {
  const { column, low, high } = comparison();
  // Levels that share a reference are not each other's "rest".
  const isOther = (other) => other.column === column && other.high !== high && other.low !== low;
  const turns = payload.comparisons.flatMap((other, contrast) =>
    (isOther(other) ? rowsOf("examples", { topic, side: "high", contrast }) : []).map(
      (row, turn) => [turn, { ...row, among: null, highlights: null }],
    ),
  );
  return turns.sort((a, b) => a[0] - b[0]).map(([, row]) => row);
}

/** Only a side's listed words are marked, and a merge lists fewer than its parts did. */
function bearingOut(rows, listed) {
  const keys = listed.map((row) => keyOf(row.term));
  const marked = rows.map((row) => {
    const isListed = (span) => keys.includes(keyOf([...row.excerpt].slice(...span).join("")));
    return { ...row, highlights: row.highlights?.filter(isListed) ?? usesIn(row, keys) };
  });
  return marked.filter((row) => !keys.length || row.highlights.length);
}

function fillExcerpts(box, topic) {
  const { contrast } = place();
  const sided = (side) => rowsOf("examples", { topic, side, contrast });
  const sides = { low: sided("low"), high: sided("high") };
  if (!sides.low.length && sides.high.length) sides.low = otherLevels(topic);
  const words = rowsOf("words", { topic, contrast });
  const add = (heading, ...parts) =>
    one(".columns", box).append(element("div", {}, element("h4", {}, heading), parts));
  for (const [side, found] of Object.entries(sides)) {
    if (!found.length) continue;
    const listed = words.filter((row) => row.side === side);
    // The page may lack this comparison's lists, and then the marks stand as they are.
    const isCut = !words.length && payload.shortened.includes("words");
    const rows = isCut ? found.filter((row) => row.highlights) : bearingOut(found, listed);
    const none =
      listed.length || isCut ? "" : "No word is listed for this side, so none is marked. ";
    const rest = none + whereTheRestIs(found[0].among, true);
    const empty = aside(`No passage in this page shows this side's words. ${rest}`);
    // A number's passages come from the outer thirds of its range.
    const { kind, units } = comparison();
    const toward = ["number", "scale", "date"].includes(kind) && units !== "percentage points";
    const shown = rows.length ? pager(rows, side, comparison().covariate, rest) : empty;
    add([toward ? "Toward " : "", sideName(side)], shown);
  }
  const typical = rowsOf("examples", { topic, side: "neutral" });
  if (typical.length) {
    const rest = whereTheRestIs(typical[0].among, false);
    add("Typical of the topic", pager(typical, "neutral", payload.reading.column, rest));
  }
  box.hidden = !one(".columns > *", box);
}

/** The page's passages whose value is of the first column, which is the one that a word shows. */
const passages = once(() => {
  const columnOf = ({ contrast }) => payload.comparisons[contrast]?.covariate;
  const others = rowsOf("examples").map((row) =>
    [undefined, payload.reading.column].includes(columnOf(row)) ? row : { ...row, value: null },
  );
  return [...others, ...rowsOf("term_examples"), ...rowsOf("new_term_examples")];
});

/** The page's passages that use a word or phrase, one from each document. */
function passagesWith({ term, key }) {
  const own = rowsOf("term_examples", { term });
  const found = passages().map((row) => ({ ...row, highlights: usesIn(row, [key]) }));
  const rows = [...own, ...found.filter((row) => row.highlights.length)];
  return [...Map.groupBy(rows, (row) => row.row).values()].map(([first]) => first);
}
