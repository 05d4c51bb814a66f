const PER_PAGE = 60;
const itemOf = byContent(items), selected = new Set();
let listed = [], page = 0, anchor = 0;

// An image that was dropped before the page was made has an answer, but no item.
const answered = () => [...answers.values()].reverse().map(({ content, path }) => itemOf.get(content) ?? { content, name: path, given: [], files: 1, suspicion: 0 });

// The list stays as it is while its images are answered, so that none jumps away.
function listImages() {
  const name = get("of-class").selectedIndex ? get("of-class").value : null, words = get("search").value.trim().toLowerCase();
  listed = (view.tab === ANSWERS ? answered() : items).filter((item) => {
    if (name === null && !words) return true;
    const labels = labelsOf(item);
    return (name === null || labels.includes(name)) && [item.name, item.text ?? "", ...labels].some((it) => it.toLowerCase().includes(words));
  });
  if (get("order").value === "suspicion" && view.tab !== ANSWERS) listed.sort((a, b) => b.suspicion - a.suspicion);
  page = anchor = 0;
  selected.clear();
}

function tile(item, at) {
  const answer = answers.get(item.content);
  const box = element("input", { type: "checkbox", checked: selected.has(item), ariaLabel: `Select ${item.name}` });
  box.onclick = (event) => {
    const range = event.shiftKey ? listed.slice(Math.min(anchor, at), Math.max(anchor, at) + 1) : [item];
    for (const it of range) box.checked ? selected.add(it) : selected.delete(it);
    anchor = at;
    drawSelection();
  };
  const picture = item.place === undefined ? "not on this page" : preview(item, "small", { alt: item.name, loading: "lazy" });
  const added = suggestedNames(item).filter((name) => !givenNames(item).includes(name));
  const doubt = added.length ? `${added.join(", ")}?` : "";
  return element(
    "figure", { className: answer ? "answered" : "" },
    element("button", { onclick: () => show({ tab: view.tab, list: listed, at }) }, picture),
    element("label", {}, box, element("span", {}, element("strong", {}, answer ? inWords(item, answer) : item.is_labelled ? listing(givenNames(item)) : "no label"), answer ? "" : element("em", {}, doubt), element("small", {}, item.name))),
  );
}

function drawSelection() {
  get("tiles").querySelectorAll("input").forEach((box, at) => (box.checked = selected.has(listed[page * PER_PAGE + at])));
  get("select-all").textContent = selected.size ? `Clear the ${thousands(selected.size)} selected` : `Select all ${thousands(listed.length)}`;
  for (const id of ["relabel-all", "untag-all", "keep-all", "drop-all"]) get(id).disabled = !selected.size;
}

function drawGrid() {
  const first = page * PER_PAGE, some = listed.slice(first, first + PER_PAGE);
  get("tiles").replaceChildren(...some.map((item, at) => tile(item, first + at)));
  get("page").textContent = some.length ? `${thousands(first + 1)} to ${thousands(first + some.length)} of ${thousands(listed.length)}` : `No ${noun}s.`;
  get("previous-page").disabled = !page;
  get("next-page").disabled = first + PER_PAGE >= listed.length;
  get("order").hidden = view.tab === ANSWERS;
  drawSelection();
}

function withSelected(action, fits = () => true) {
  const chosen = [...selected].filter(fits);
  if (!chosen.length) return void (get("recorded").textContent = "These have no one label to keep.");
  selected.clear();
  action(chosen);
  steps.at(-1).selected = chosen;
}

function turnPage(by) {
  page += by;
  drawGrid();
  get("grid").scrollIntoView();
}

get("of-class").append(new Option("Every class"), ...classes.map((name) => new Option(name, name)));
for (const id of ["of-class", "search", "order"]) get(id).oninput = () => openTab(view.tab);
get("previous-page").onclick = () => turnPage(-1);
get("next-page").onclick = () => turnPage(1);
get("select-all").onclick = () => {
  selected.size ? selected.clear() : listed.forEach((item) => selected.add(item));
  drawSelection();
};
const canBeKept = (item) => (review.multi_label ? item.is_labelled || answers.get(item.content)?.label : labelsOf(item).length === 1);
get("relabel-all").onclick = () => pick((name) => withSelected((chosen) => give(chosen, name)));
get("untag-all").onclick = () => pick((name) => withSelected((chosen) => takeAway(chosen, name), canBeKept));
get("keep-all").onclick = () => withSelected((chosen) => record(chosen, (item) => joined(labelsOf(item))), canBeKept);
get("drop-all").onclick = () => withSelected((chosen) => record(chosen, () => null));
get("tiles").onkeydown = (event) => {
  const columns = getComputedStyle(get("tiles")).gridTemplateColumns.split(" ").length;
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!move) return;
  event.preventDefault();
  const stops = [...get("tiles").querySelectorAll(event.target.tagName)];
  stops[stops.indexOf(event.target) + move]?.focus();
};
