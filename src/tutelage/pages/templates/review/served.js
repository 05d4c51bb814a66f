// The page never waits for the disk. Changes go there in order, and again if that fails.
const waiting = new Map();
let sending = null;

async function post(route, body, headers) {
  const response = await fetch(route, { method: "POST", body, headers });
  const reply = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

async function send() {
  if (sending || !waiting.size) return;
  sending = new Map(waiting);
  const changes = [...sending].map(([content, answer]) => ({ ...answer, content }));
  try {
    await post("answers", JSON.stringify(changes), { "Content-Type": "application/json" });
    for (const [content, answer] of sending) if (waiting.get(content) === answer) waiting.delete(content);
    warn("");
  } catch (error) {
    warn(`Your last answers are not saved (${error.message}). The page keeps trying. If the command was stopped, download them.`);
    get("save").hidden = false;
    await new Promise((resume) => setTimeout(resume, 1000));
  }
  sending = null;
  drawFooter();
  send();
}

const store = {
  hasAllImages: true,
  source: (item, size) => `images/${item.place}/${size}`,
  read: () => byContent(review.answers),
  write(changes) {
    for (const [content, answer] of changes) waiting.set(content, answer);
    send();
  },
  state: () => (waiting.size ? "Saving…" : answers.size ? "All saved" : ""),
  isAtRisk: () => waiting.size > 0,
  nextStep: () => [`Your answers are in ${review.file}. To train with them, run `, element("code", {}, review.command)],
};

get("save").onclick = () => download();

let trials = 0;
async function tryPhoto(file) {
  if (!file || !review.has_model) return;
  const mine = ++trials, say = (text) => mine === trials && (get("verdict").textContent = text);
  show({ tab: TRIAL });
  get("trial-pictures").replaceChildren();
  say("Looking…");
  try {
    const { guesses, tags, reason, picture, heat, words: pieces } = await post("photo", file);
    const words = guesses.map(([name, chance]) => `${name} (${Math.round(100 * chance)}%)`);
    const opening = { "": "It says", unsure: "It is unsure. Its best guess is", unfamiliar: "It says none of these. Its best guess is" };
    const likeliest = `${words[0]}, then ${words.slice(1).join(" and ")}.`;
    if (!say(tags ? `It gives ${listing(tags)}. The likeliest is ${likeliest}` : `${opening[reason]} ${likeliest}`)) return;
    const marked = ([piece, heat]) => (heat < 0.2 ? piece : element("mark", { style: `--heat: ${heat}` }, piece));
    if (pieces) return get("trial-pictures").append(element("blockquote", { dir: "auto" }, ...pieces.map(marked)));
    const figure = (data, caption) => element("figure", {}, element("img", { src: webp(data), alt: "" }), element("figcaption", {}, caption));
    get("trial-pictures").append(figure(picture, file.name), figure(heat, "The bright parts drove the answer."));
  } catch (error) {
    say(`No answer for ${file.name}: ${error.message}`);
  }
}

get("typed")?.addEventListener("input", ({ target }) => tryPhoto(new File([target.value], "this text")));
get("photo").onchange = ({ target }) => tryPhoto(target.files[0]);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  tryPhoto(event.dataTransfer.files[0]);
});
