function strip(title, places, caption = () => "") {
  const figure = (item) => element("figure", {}, preview(item, "small"), element("figcaption", {}, caption(item)));
  return places?.length ? [element("h3", {}, title), element("div", {}, ...places.map((at) => figure(items[at])))] : [];
}

const stake = (item) => (item.split === review.measured ? ` The model is measured on this ${noun}, so your answer makes its figures more exact.` : "");

function choice(id, key, words, action) {
  const button = element("button", { id, onclick: action }, key && element("kbd", {}, key.toUpperCase()), ` ${words}`);
  return Object.assign(button.dataset, { key }) && button;
}

function drawQuestion(item) {
  const focused = document.activeElement.closest("#switches button")?.id;
  const drop = choice("drop", "d", item.files > 1 ? `Drop all ${item.files} copies` : `Drop the ${noun}`, () => record([item], () => null));
  get("choices").replaceChildren(...choices(item), drop);
  get(focused)?.focus();
  // A new element, since an old one would show the last image until the next has loaded.
  get("enlarge").replaceChildren(item.place === undefined ? `This ${noun} is not on this page.` : preview(item, "large", { id: "picture", alt: "The image in question" }));
  get("enlarge").disabled = item.place === undefined || review.is_text;
  get("name").textContent = `${thousands(view.at + 1)} of ${thousands(view.list.length)}: ${item.name}${item.split ? ` (${item.split})` : ""}`;
  get("asked").textContent = asking(item);
  get("back").disabled = !view.at;
  get("leave").hidden = view.tab in review.queues;
  const typical = (name) => strip(`Typical of ${name}`, review.typical[classes.indexOf(name)]?.filter((at) => at !== item.place));
  get("evidence").replaceChildren(
    ...strip("Its look-alikes", review.alike[item.place], (it) => labelsOf(it).join(", ")),
    ...namesInQuestion(item).flatMap(typical),
  );
  const next = view.list[view.at + 1];
  if (next?.place !== undefined && !review.is_text) new Image().src = store.source(next, "large");
}

function drawEnd() {
  const open = (list) => list.filter((it) => !answers.has(it.content)).length;
  const left = open(view.list), isQueue = view.tab in review.queues;
  const next = isQueue && (left ? view.tab : queueNames.find((name) => open(queue(name))));
  get("ending").textContent = !view.list.length ? "Nothing here needs a second look."
    : `That was the last one.${!isQueue ? "" : left ? ` You skipped ${thousands(left)}.` : " You have answered them all."}`;
  get("again").hidden = !view.list.length;
  Object.assign(get("onward"), {
    hidden: isQueue && !next,
    textContent: !isQueue ? "To the grid" : left ? "To the first that you skipped" : `Go on to ${next}`,
    onclick: () => openTab(next || view.tab),
  });
}

get("back").onclick = get("again").onclick = () => show({ ...view, at: view.at - 1 });
get("skip").onclick = () => show({ ...view, at: view.at + 1 });
get("leave").onclick = () => show({ tab: view.tab });
get("enlarge").onclick = () => {
  const image = element("img", { src: store.source(view.list[view.at], "full"), alt: "The image at its full size" });
  image.onclick = () => image.classList.toggle("actual");
  get("zoom").querySelector("img").replaceWith(image);
  get("zoom").showModal();
};
get("zoom").querySelector("button").onclick = () => get("zoom").close();
