// Answers wait in the browser until they are saved as a file. They name images by content and share
// one key, so a page that is written again, or into another folder, still finds them.
const KEY = "tutelage-answers";
const here = new Set(review.contents.split(" "));
const earlier = byContent(review.earlier);
let inMemory = null, savedAs = "";

function stored() {
  try {
    return inMemory ?? JSON.parse(localStorage.getItem(KEY)) ?? {};
  } catch {
    return keepInMemory({});
  }
}

function keep(all) {
  try {
    if (inMemory) inMemory = all;
    else localStorage.setItem(KEY, JSON.stringify(all));
  } catch {
    keepInMemory(all);
  }
}

function keepInMemory(all) {
  warn("This browser cannot keep your answers. Save them before you close the page.");
  return (inMemory = all);
}

function isOurs(it) {
  const isSuperseded = it.isSaved && it.time < review.written && earlier.has(it.content);
  const fits = it.page === location.pathname || (it.drop || it.label === "[]" ? [it.was] : review.multi_label ? it.label.split("|") : [it.label]).every((name) => classes.includes(name));
  return fits && !isSuperseded && here.has(it.content.slice(0, 8));
}

const ours = () => Object.values(stored()).filter(isOurs);

// An earlier release kept a list of answers for each data set.
try {
  for (const key of Object.keys(localStorage).filter((it) => it.startsWith("tutelage-review-"))) {
    const old = JSON.parse(localStorage.getItem(key)).map((it) => [it.content, { ...it, was: classes[0], time: 0 }]);
    const isHere = ([content]) => here.has(content.slice(0, 8));
    if (!old.some(isHere)) continue;
    keep({ ...Object.fromEntries(old.filter(([content]) => !earlier.has(content))), ...stored() });
    if (!inMemory) localStorage.removeItem(key);
  }
} catch {}

const store = {
  hasAllImages: false,
  source: (item) => webp(review.pictures[item.place]),
  read: () => byContent([...review.earlier, ...ours()]),
  write(changes) {
    const all = stored();
    for (const [content, answer] of changes) {
      if (answer) all[content] = { ...answer, page: location.pathname, time: Date.now(), isSaved: false };
      else delete all[content];
    }
    savedAs = "";
    keep(all);
  },
  state() {
    const unsaved = ours().filter((it) => !it.isSaved).length;
    return unsaved ? `${thousands(unsaved)} not saved yet` : savedAs && `Saved as ${savedAs}`;
  },
  isAtRisk: () => Boolean(inMemory) && ours().some((it) => !it.isSaved),
  nextStep: () => [
    savedAs ? "Add this to your command, with the path of your download folder: " : "Save your answers, and give that file to your command as ",
    element("code", {}, savedAs ? `--corrections ${savedAs}` : "--corrections"),
    review.is_text ? ". To reach every text, run " : ". To reach every image at its full size, run ",
    element("code", {}, review.command),
  ],
};

function save() {
  savedAs = download();
  const all = stored();
  for (const it of Object.values(all).filter(isOurs)) it.isSaved = true;
  keep(all);
  drawFooter();
}

Object.assign(get("save"), { hidden: false, onclick: save });
addEventListener("storage", () => {
  answers = store.read();
  draw();
});
