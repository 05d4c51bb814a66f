function strip(title, places, caption = () => "") {
  const figure = (item) => element("figure", {}, element("img", { src: store.source(item, "small"), alt: "" }), element("figcaption", {}, caption(item)));
  return places?.length ? [element("h3", {}, title), element("div", {}, ...places.map((at) => figure(items[at])))] : [];
}

function asking(item, suggested) {
  const answer = answers.get(item.content), given = givenNames(item);
  if (answer) return `You answered: ${inWords(item, answer)}. You can change that.`;
  if (given.length > 1) return `This one photo is filed ${item.files} times, as ${given.join(" and as ")}. Which is it?`;
  if (!given.length) return "Which class is this?";
  const stake = item.split === review.measured ? " The model is measured on this image, so your answer makes its accuracy more exact." : "";
  if (suggested) return `It is labelled ${given[0]}, but looks like ${suggested}. The chance that its label is wrong is ${Math.round(100 * item.suspicion)}%.${stake}`;
  if (review.alike[item.place]) return `It is labelled ${given[0]}, but its look-alikes have another label. Is ${given[0]} right?`;
  return `It is labelled ${given[0]}. Is that right?`;
}

function drawQuestion(item) {
  const given = givenNames(item), guess = classes[item.suggested];
  const suggested = given.includes(guess) ? undefined : guess, alike = review.alike[item.place] ?? [];
  const choice = (id, key, words, action) => {
    const button = element("button", { id, onclick: action }, element("kbd", {}, key.toUpperCase()), ` ${words}`);
    return Object.assign(button.dataset, { key }) && button;
  };
  const choose = (label) => record([item], () => label);
  const rivals = given.length > 1 ? given : alike.flatMap((at) => givenNames(items[at]));
  const numbered = [...new Set(rivals)].filter((name) => name !== suggested && String(given) !== name).slice(0, 9);
  get("choices").replaceChildren(
    suggested ? choice("accept", "a", `${given.length ? "Change to" : "It is"} ${suggested}`, () => choose(suggested)) : "",
    given.length === 1 ? choice("keep", "k", `Keep ${given[0]}`, () => choose(given[0])) : "",
    ...numbered.map((name, at) => choice(`label-${at + 1}`, String(at + 1), `It is ${name}`, () => choose(name))),
    choice("other", "c", "Other class…", () => pick(choose)),
    choice("drop", "d", item.files > 1 ? `Drop all ${item.files} copies` : "Drop the image", () => choose(null)),
  );
  // A new element, since an old one would show the last image until the next has loaded.
  get("enlarge").replaceChildren(item.place === undefined ? "This image is not on this page." : element("img", { id: "picture", src: store.source(item, "large"), alt: "The image in question" }));
  get("enlarge").disabled = item.place === undefined;
  get("name").textContent = `${thousands(view.at + 1)} of ${thousands(view.list.length)}: ${item.name}${item.split ? ` (${item.split})` : ""}`;
  get("asked").textContent = asking(item, suggested);
  get("back").disabled = !view.at;
  get("leave").hidden = view.tab in review.queues;
  const typical = (name) => strip(`Typical of ${name}`, review.typical[classes.indexOf(name)]?.filter((at) => at !== item.place));
  get("evidence").replaceChildren(
    ...strip("Its look-alikes", alike, (it) => labelsOf(it).join(", ")),
    ...[...given, suggested].flatMap(typical),
  );
  const next = view.list[view.at + 1];
  if (next?.place !== undefined) new Image().src = store.source(next, "large");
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
