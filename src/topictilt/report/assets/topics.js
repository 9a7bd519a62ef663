// The list of topics, and one topic's page.

const PER_COLUMN = ["topic_trend", "topic_curves", "topic_levels"];
const LISTED_WORDS = 5;

function fillTopicTable() {
  const words = Map.groupBy(rowsOf("words", { contrast: place().contrast }), (row) => row.topic);
  one(".topic-list").classList.toggle("plain", ![...words.values()].flat().some(isSided));
  for (const line of all(".topic-list [data-row]")) {
    for (const side of ["low", "high"]) {
      const own = (words.get(+line.dataset.row) ?? []).filter((row) => row.tone === side);
      const links = own.slice(0, LISTED_WORDS).map(({ term, texts_only }) =>
        texts_only ? element("i", {}, wordLink(term)) : wordLink(term),
      );
      const cell = one(`td.${side}`, line);
      cell.dataset.side = comparison()[side];
      const rest = own.length - links.length;
      const more = element("a", { href: topicAddress(line.dataset.row) }, `${rest} more`);
      cell.replaceChildren(...joined(links), ...(rest ? [" and ", more] : []));
    }
  }
}

const isSided = (row) => row.tone === "low" || row.tone === "high";

function fillChooser() {
  const list = one("#topic-links");
  if (!list.children.length) {
    for (const { topic, share } of topics.values()) {
      one("#topic").append(element("option", { value: topic }, topicName(topic)));
      const link = topicLink(topic);
      link.dataset.topic = topic;
      link.append(element("small", {}, percent(share)));
      list.append(element("li", {}, link));
    }
  }
  const current = whyNoTopic() ? null : place().topic;
  one("#topic").value = current;
  for (const link of all("a", list)) link.ariaCurrent = +link.dataset.topic === current;
}

/** What to say if the address names a topic that this report lacks. */
function whyNoTopic() {
  const asked = inAddress().get("topic");
  if (!asked || topics.has(mergeOf(+asked)[0])) return null;
  const isFitted = Number.isInteger(+asked) && +asked >= 1 && +asked <= +fittedTopics;
  return isFitted ? `Topic ${asked} is hidden in this report.` : `There is no topic ${asked}.`;
}

/** Add a topic's page to `parent`, and draw its figures. */
function showTopic(parent, topic) {
  const article = one("#topic-template").content.firstElementChild.cloneNode(true);
  parent.append(article);
  one("h2", article).textContent = topicName(topic);
  one(".lede", article).append(...describeTopic(topic));
  explainGaps(one(".notice", article), topic);
  fillExcerpts(one(".excerpts", article), topic);
  return all("figure", article).flatMap((figure) => {
    if (!PER_COLUMN.includes(figure.dataset.figure)) return draw(figure, topic);
    const copies = payload.columns.map(() => figure.cloneNode(true));
    figure.replaceWith(...copies);
    return copies.map((copy, column) => draw(copy, topic, column));
  });
}

function describeTopic(topic) {
  const { share, top_words: top } = topics.get(topic);
  const parts = [`${percent(share)} of all text. Top words: ${top}.`];
  const members = mergeOf(topic).map(String);
  if (members.length > 1) parts.unshift(`Merges topics ${new Intl.ListFormat("en").format(members)}. `);
  const [theme] = rowsOf("themes", { topic });
  const which = payload.reading.isCut ? "that mention it" : "that are mainly about it";
  if (theme?.complaints != null)
    parts.push(` Of ${whole(theme.documents)} texts ${which}, ${whole(theme.complaints)} complain.`);
  const [effect] = rowsOf("topic_effects", { topic, contrast: place().contrast });
  if (effect && effect.tone !== "unclear") {
    const points = Math.abs(effect.estimate).toFixed(1);
    const other = effect.tone === "low" ? "high" : "low";
    const { kind, gap, conditions } = comparison();
    const way = effect.tone === "low" ? "lower" : "higher";
    if (kind === "interaction")
      parts.push(` In its share, ${gap || "the gap"}, is ${points} percentage points ${way}.`);
    else {
      parts.push(` Its share is ${points} percentage points higher for `, sideName(effect.tone));
      parts.push(" than for ", sideName(other), `${conditions}.`);
    }
    if (effect.texts_only) parts.push(" That is not shown to hold across groups.");
    if (effect.fragile) parts.push(" This difference does not return when the topics are fitted again.");
  }
  const others = rowsOf("related", { topic }).filter((row) => topics.has(row.other));
  const links = others.map((row) => topicLink(row.other));
  return links.length ? [...parts, " Often found with ", ...joined(links, "; "), "."] : parts;
}

function explainGaps(notice, topic) {
  const words = rowsOf("words", { topic });
  const { contrast } = place();
  if (!payload.shortened.includes("words") || words.some((row) => row.contrast === contrast))
    return;
  const link = (index) =>
    element("a", { href: address({ contrast: index }) }, payload.comparisons[index].high);
  const held = [...new Set(words.map((row) => row.contrast))].map(link);
  notice.hidden = false;
  notice.append("To keep this file small, this comparison's words are only in words.csv.");
  if (held.length) notice.append(" This page has them for ", ...joined(held), ".");
}
