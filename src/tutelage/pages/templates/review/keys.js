// A slip must record nothing: not a double click, a held key, or a word typed with no box open.
const PAUSE = 500, COMMANDS = review.multi_label ? "akcdrusz" : "akcdusz";
let word = { text: "", time: 0, steps: 0 }, saving;

addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("#choices, #bulk, #classes, #end, #tiles button, footer")) event.stopPropagation();
}, true);

// On a layout without Latin letters, a key goes by its place.
function nameOf({ key, code }) {
  const isOurs = /^[a-z]$/i.test(key) || key.length > 1 || !/^(Key|Digit)/.test(code);
  return (isOurs ? key : code.at(-1)).toLowerCase();
}

// Letters in quick succession are a word once one of them is no command, or they start a class.
function isTyping(event, key) {
  if (!/^\p{L}$/u.test(event.key)) return Boolean((word.text = ""));
  if (!word.text || event.timeStamp - word.time > PAUSE) word = { text: "", steps: steps.length, view: { ...view }, undone: [] };
  Object.assign(word, { text: word.text + event.key, time: event.timeStamp });
  const typed = word.text.toLowerCase();
  return !COMMANDS.includes(key) || (typed.length > 1 && classes.some((name) => name.toLowerCase().startsWith(typed)));
}

function takeBackWord() {
  clearTimeout(saving);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const recorded = steps.length > word.steps;
  while (steps.length > word.steps) undo();
  for (const step of word.undone.reverse()) redo(step);
  if (recorded || word.undone.length) get("recorded").textContent = "That looked like a word, so nothing was recorded.";
  show(word.view);
  const text = word.text, item = view.list?.[view.at];
  word.text = "";
  if (item) pick((name) => give([item], name), text);
  else if (selected.size && !get("grid").hidden) pick((name) => withSelected((chosen) => give(chosen, name)), text);
  else if (!get("grid").hidden) {
    get("search").focus();
    get("search").value = text;
    openTab(view.tab);
  }
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || ["Shift", "CapsLock"].includes(event.key)) return;
  const key = nameOf(event), isPicking = get("picker").open;
  if (event.repeat && event.target.matches("button") && ["enter", " "].includes(key)) return event.preventDefault();
  if (event.target.matches("select, textarea, input:not([type=checkbox])") || isPicking) {
    // In a word such as "action", "a" has accepted a label and "c" has opened the picker.
    const goesOn = isPicking && word.text && event.timeStamp - word.time < PAUSE && isTyping(event, "?");
    const isMeant = word.text.length === 2 && !classes.some((name) => name.toLowerCase().startsWith(word.text.toLowerCase()));
    if (goesOn && !isMeant) return takeBackWord(), event.preventDefault();
    return void (word.text = "");
  }
  if (event.repeat && !key.startsWith("arrow")) return event.preventDefault();
  if (isTyping(event, key)) return takeBackWord(), event.preventDefault();
  if (get("zoom").open) return key === "z" && get("zoom").close();
  const button = [...document.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key && it.getClientRects().length);
  if (!button || button.disabled) return;
  event.preventDefault();
  if (key === "u" && steps.length === word.steps) word.undone.push(steps[--word.steps]);
  if (key !== "s") return button.click();
  clearTimeout(saving);
  saving = setTimeout(() => button.click(), PAUSE);
});
