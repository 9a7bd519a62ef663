// Fills each Vega-Lite spec with rows, fits it to its box, and adds its tools.

const NARROW = 400;
const SHORT_NAME = 18;
const PANELS_ABREAST = 660;
const views = new Map();

function fitted(spec, width, rows) {
  const config = structuredClone(payload.config);
  if (spec.concat) {
    const columns = width < PANELS_ABREAST ? 1 : spec.columns;
    const each = (width - spec.spacing * (columns - 1)) / columns - 6;
    const concat = spec.concat.map((panel) => ({ ...panel, width: each }));
    const resolve = { scale: { x: "independent", y: columns > 1 ? "shared" : "independent" } };
    return { ...spec, concat, columns, resolve, config };
  }
  config.axisYDiscrete.labelLimit = width * 0.46;
  if (width < NARROW && rows.some((row) => !row.term && row.label?.length > SHORT_NAME)) {
    // Long names go above their rows, which leaves the whole width to the marks.
    const above = { labelAlign: "left", labelPadding: 0, labelOffset: -14, labelLimit: width - 30 };
    Object.assign(config.axisYDiscrete, above);
    config.view.step = 38;
  }
  return { ...spec, width, config };
}

/** Draw a figure for a topic, and for a column other than the compared one if given. */
async function draw(figure, topic, column = comparison().column) {
  const known = payload.figures[figure.dataset.figure];
  const key = { contrast: place().contrast, column }[known?.scope] ?? 0;
  const where = { ...(known?.scope && { [known.scope]: key }), ...(known?.byTopic && { topic }) };
  const rows = known ? rowsOf(known.rows, where) : [];
  const needsSides = ["word_effects", "word_split"].includes(figure.dataset.figure);
  figure.hidden = !rows.some((row) => !needsSides || row.side !== "neutral");
  if (figure.hidden) return;
  fillNames(figure, { ...comparison(), covariate: payload.columns[column] });
  const spec = known.specs[key];
  const plot = one(".plot", figure);
  const shown = rows.filter((row) => !(row.order > +figure.dataset.first));
  // Vega writes into its rows, so it gets copies.
  const data = { values: shown.map((row) => ({ ...row })) };
  const options = { mode: "vega-lite", actions: false, renderer: "svg", defaultStyle: false };
  views.get(figure)?.finalize();
  for (const old of all(".tools, .scroll, .slider", figure)) old.remove();
  const result = await vegaEmbed(plot, { ...fitted(spec, plot.clientWidth, shown), data }, options);
  views.set(figure, result);
  result.view.addEventListener("click", (_, item) => follow(item?.datum, known.byTopic));
  if (spec.params) plot.before(slider(result.view, rows, payload.columns[column]));
  const more = button(`Show ${rows.length - shown.length} more`, () => {
    delete figure.dataset.first;
    draw(figure, topic, column);
  });
  const name = [figure.dataset.figure, where.topic].filter(Boolean).join("-");
  const tools = [
    shown.length < rows.length ? more : null,
    tableToggle(figure, spec.usermeta.table, rows, result.view.locale()),
    ...["svg", "png"].map((kind) =>
      button(kind.toUpperCase(), () => save(result.view, name, kind)),
    ),
  ];
  figure.append(element("div", { className: "tools" }, tools));
}

function forgetRemovedFigures() {
  for (const [figure, view] of views) {
    if (figure.isConnected) continue;
    view.finalize();
    views.delete(figure);
  }
}

function follow(datum, isOneTopic) {
  if (datum?.term) location.hash = wordAddress(datum.term);
  else if (datum?.topic && !isOneTopic) location.hash = topicAddress(datum.topic);
}

function slider(view, rows, covariate) {
  const labels = [];
  for (const { stop, label } of rows) labels[stop] = label;
  const output = element("output");
  const input = element("input", { type: "range", min: 0, max: labels.length - 1, value: 0 });
  input.oninput = () => {
    output.value = input.ariaValueText = `${covariate}: ${labels[input.value]}`;
    view.signal("stop", +input.value).runAsync();
  };
  input.oninput();
  return element("label", { className: "slider" }, input, output);
}

/** The figure's numbers as a table, which is also the way to its links by keyboard. */
function tableToggle(figure, columns, rows, locale) {
  const cell = (tag, { format }, content) =>
    element(tag, { className: format ? "number" : "" }, content);
  const content = (row, { field, format, title }) => {
    if (field === "term") return wordLink(row.term);
    if (title === "Topic") return topicLink(row.topic);
    if (row[field] == null) return "";
    return format ? locale.format(format)(row[field]) : String(row[field]);
  };
  const toggle = button("Table", () => {
    const open = one(".scroll", figure);
    toggle.ariaExpanded = !open;
    if (open) return open.remove();
    const sorted = [...rows].sort((a, b) => a.stop - b.stop || a.place - b.place || 0);
    const line = (row) =>
      element(
        "tr",
        {},
        columns.map((c) => cell("td", c, content(row, c))),
      );
    const head = element(
      "tr",
      {},
      columns.map((column) => cell("th", column, column.title)),
    );
    const table = element(
      "table",
      {},
      element("thead", {}, head),
      element("tbody", {}, sorted.map(line)),
    );
    figure.append(element("div", { className: "scroll", tabIndex: 0 }, table));
  });
  toggle.ariaExpanded = false;
  return toggle;
}

async function save(view, name, kind) {
  const href = await view.toImageURL(kind, kind === "png" ? 3 : 1);
  element("a", { href, download: `${name}.${kind}` }).click();
}
