// Builds elements. Strings are only ever appended as text, so users' markup stays text.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child != null));
  return node;
}

const joined = (nodes, gap = ", ") =>
  nodes.flatMap((node, index) => (index ? [gap, node] : [node]));
const button = (label, onclick) => element("button", { type: "button", onclick }, label);
const topicLink = (topic) => element("a", { href: topicAddress(topic) }, topicName(topic));
const wordLink = (term) => element("a", { href: wordAddress(term), className: "term" }, term);
const sideName = (side, sides = comparison()) => element("b", { className: side }, sides[side]);

/** Write the comparison's names into the captions under `root`. */
function fillNames(root, names = comparison()) {
  for (const node of all("[data-fill]", root)) node.textContent = names[node.dataset.fill] ?? "";
}

/** An excerpt with its responsible words marked. Offsets count code points. */
function quotation({ excerpt, highlights, value, row }, side, covariate) {
  const characters = [...excerpt];
  const text = element("p", { dir: "auto" });
  let done = 0;
  for (const [start, end] of highlights) {
    if (start < done) continue;
    text.append(characters.slice(done, start).join(""));
    text.append(element("mark", {}, characters.slice(start, end).join("")));
    done = end;
  }
  text.append(characters.slice(done).join(""));
  const source = `${value == null ? "" : `${covariate}: ${value} · `}row ${row}`;
  return element("blockquote", { className: `at-${side}` }, text, element("cite", {}, source));
}
