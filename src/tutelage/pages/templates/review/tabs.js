const ALL = `All ${noun}s`, ANSWERS = "Your answers", TRIAL = review.is_text ? "Try a text" : "Try a photo";
const queue = (name) => review.queues[name].map((at) => items[at]);
const queueNames = ["Suspects", "Conflicts", "Unlabelled", "Look-alikes"].filter((name, at) => !at || review.queues[name].length);
const tabs = [...queueNames, store.hasAllImages && ALL, ANSWERS, review.has_model && TRIAL].filter(Boolean);

function openTab(tab) {
  if (tab in review.queues) {
    const list = queue(tab), at = list.findIndex((it) => !answers.has(it.content));
    return show({ tab, list, at: at < 0 ? list.length : at });
  }
  if (tab !== view.tab) (get("of-class").selectedIndex = 0), (get("search").value = "");
  view = { tab };
  listImages();
  draw();
}

function show(next) {
  if (next.tab !== view.tab && !(next.tab in review.queues)) openTab(next.tab);
  view = next;
  draw();
}

function draw() {
  const item = view.list?.[view.at];
  const part = item ? "question" : view.list ? "end" : view.tab === TRIAL ? "trial" : "grid";
  for (const id of ["question", "end", "grid", "trial"]) get(id).hidden = id !== part;
  tabs.forEach((tab, at) => {
    const own = review.queues[tab], button = get("tabs").children[at];
    const count = own ? `${thousands(own.filter((it) => answers.has(items[it].content)).length)}/${thousands(own.length)}`
      : { [ALL]: items.length, [ANSWERS]: answers.size }[tab]?.toLocaleString("en");
    button.replaceChildren(tab, " ", element("small", {}, count ?? ""));
    button.setAttribute("aria-pressed", tab === view.tab);
  });
  ({ question: drawQuestion, end: drawEnd, grid: drawGrid })[part]?.(item);
  drawFooter();
}

get("tabs").append(...tabs.map((tab) => element("button", { onclick: () => openTab(tab) })));
openTab(queueNames.find((name) => review.queues[name].length) ?? (store.hasAllImages ? ALL : queueNames[0]));
