const MOST_LISTED = 200;
let onPicked, matches;

function pick(then, typed = "") {
  onPicked = then;
  get("class").value = typed;
  listClasses();
  get("picker").showModal();
  get("class").focus();
}

function picked(name) {
  get("picker").close();
  onPicked(name);
}

function listClasses() {
  const typed = get("class").value.trim(), lower = typed.toLowerCase();
  const known = [...new Set([...classes, ...[...answers.values()].filter((it) => it.label).flatMap((it) => namesIn(it.label))])];
  const rank = (name) => [name === typed, name.toLowerCase() === lower, name.toLowerCase().startsWith(lower), true].indexOf(true);
  const found = known.filter((name) => name.toLowerCase().includes(lower)).sort((a, b) => rank(a) - rank(b));
  matches = typed ? found.filter((name) => rank(name) === rank(found[0])) : [];
  const button = (name, ...words) => element("button", { onclick: () => picked(name) }, ...words);
  const isNew = typed && !(review.multi_label && /\||^\[\]$/.test(typed)) && !(found.length && rank(found[0]) < 2);
  get("classes").replaceChildren(
    ...found.slice(0, MOST_LISTED).map((name, at) => button(name, name, ...(matches.length === 1 && !at ? [element("kbd", {}, "Enter")] : []))),
    found.length > MOST_LISTED ? element("p", { className: "note" }, `Type to find the other ${thousands(found.length - MOST_LISTED)}.`) : "",
    isNew ? Object.assign(button(typed, `Make a new ${review.multi_label ? "tag" : "class"}, ${typed}`, found.length ? "" : element("kbd", {}, "↓ Enter")), { className: "new" }) : "",
  );
}

get("class").oninput = listClasses;
get("cancel").onclick = () => get("picker").close();
get("picker").onsubmit = (event) => {
  event.preventDefault();
  if (matches.length === 1) picked(matches[0]);
};
get("picker").onkeydown = (event) => {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key], stops = [get("class"), ...get("classes").querySelectorAll("button")];
  if (!move) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + move]?.focus();
};
