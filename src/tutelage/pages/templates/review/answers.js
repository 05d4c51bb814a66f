let answers = store.read();
// For each step, what it replaced and where it was taken.
const steps = [];

const givenNames = (item) => item.given.map((at) => classes[at]);
const suggestedNames = (item) => (item.suggested ?? []).map((at) => classes[at]);
// Tags make one label, as in a label file.
const NO_TAG = "[]";
const joined = (tags) => [...new Set(tags)].sort().join("|") || NO_TAG;
const namesIn = (label) => (!review.multi_label ? [label] : label === NO_TAG ? [] : label.split("|").map((it) => it.trim()));
const labelsOf = (item) => (answers.get(item.content)?.label ? namesIn(answers.get(item.content).label) : givenNames(item));
const listing = (names) => names.join(", ") || "no tag";

function inWords(item, answer) {
  if (answer.drop) return "dropped";
  if (!answer.label) return "left without a label";
  const isKept = item.is_labelled && joined(givenNames(item)) === joined(namesIn(answer.label));
  return `${isKept ? "kept as" : "changed to"} ${listing(namesIn(answer.label))}`;
}

function apply(changes) {
  for (const [content, answer] of changes) {
    answers.delete(content);
    if (answer) answers.set(content, answer);
  }
  store.write(changes);
}

// `labelOf` gives an item's label, or null to drop it. `how` tells what was done to several.
function record(chosen, labelOf, { stays = false, how = "" } = {}) {
  if (!chosen.length) return;
  const made = chosen.map((item) => {
    const label = labelOf(item);
    return { content: item.content, path: item.name, label: label ?? "", drop: label === null, was: givenNames(item)[0] ?? classes[0] };
  });
  const ways = new Set(made.map((answer, at) => inWords(chosen[at], answer)));
  const labels = new Set(made.map((answer) => answer.label));
  const subject = made.length > 1 ? `${thousands(made.length)} ${noun}s` : chosen[0].name;
  const words = `${subject}: ${ways.size === 1 ? [...ways][0] : labels.size === 1 ? `set to ${listing(namesIn(made[0].label))}` : how || "kept as they are"}`;
  const after = made.map((answer) => [answer.content, answer]);
  steps.push({ words, after, view: { ...view }, before: made.map(({ content }) => [content, answers.get(content) ?? null]) });
  apply(after);
  get("recorded").textContent = words;
  show(view.list && !stays ? { ...view, at: view.at + 1 } : view);
}

// A picked name takes the place of a label, or joins the tags.
function give(chosen, name) {
  if (!review.multi_label) return record(chosen, () => name);
  record(chosen, (item) => joined([...labelsOf(item), name]), { stays: true, how: `tagged ${name}` });
}

function takeAway(chosen, name) {
  record(chosen, (item) => joined(labelsOf(item).filter((it) => it !== name)), { stays: true, how: `${name} taken off` });
}

function undo() {
  const step = steps.pop();
  apply(step.before);
  get("recorded").textContent = `Undone: ${step.words}`;
  show(step.view);
  for (const item of step.selected ?? []) selected.add(item);
  drawSelection();
}

function redo(step) {
  steps.push(step);
  apply(step.after);
}

// Each file has a name of its own, since a browser would rename a second corrections.json.
function download() {
  const lines = [...answers.values()].map(({ content, path, label, drop }) => JSON.stringify({ content, path, label, drop }));
  const file = new Blob([`[\n${lines.join(",\n")}\n]\n`], { type: "application/json" });
  const local = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset());
  const name = `corrections-${local.toISOString().slice(0, -1).replace(/[T.]/g, "-").replaceAll(":", "")}.json`;
  element("a", { href: URL.createObjectURL(file), download: name }).click();
  return name;
}

function drawFooter() {
  get("state").textContent = store.state();
  get("undo").disabled = !steps.length;
  get("save").disabled = !answers.size;
  get("next").replaceChildren(...store.nextStep());
}

get("undo").onclick = undo;
addEventListener("beforeunload", (event) => store.isAtRisk() && event.preventDefault());
