// What is asked about an image that takes several labels, and the switches that answer it.
const MOST_SWITCHES = 9;
const lacking = (some, others) => some.filter((name) => !others.includes(name));

function namesInQuestion(item) {
  const [given, suggested] = [givenNames(item), suggestedNames(item)];
  return [...lacking(suggested, given), ...lacking(given, suggested)].slice(0, 3);
}

function asking(item) {
  const answer = answers.get(item.content), [given, suggested] = [givenNames(item), suggestedNames(item)];
  if (answer) return `You answered: ${inWords(item, answer)}. You can change that.`;
  if (!item.is_labelled) return "Which tags does this have?";
  const [missing, wrong] = [lacking(suggested, given), lacking(given, suggested)];
  const doubts = [missing.length && `${listing(missing)} may be missing`, wrong.length && `${listing(wrong)} may be wrong`].filter(Boolean);
  const has = `It has ${listing(given)}`;
  if (doubts.length) return `${has}, but ${doubts.join(", and ")}. The chance of a mistake is ${Math.round(100 * item.suspicion)}%.${stake(item)}`;
  return review.alike[item.place] ? `${has}, but its look-alikes have other tags. Is that right?` : `${has}. Is that right?`;
}

// A switch records at once, and stays on the image.
function choices(item) {
  const now = labelsOf(item), suggested = suggestedNames(item), settle = (tags) => record([item], () => joined(tags));
  const shown = new Set([...(classes.length <= MOST_SWITCHES ? classes : [...givenNames(item), ...suggested]), ...now]);
  const switches = [...shown].map((name, at) => {
    const isOn = now.includes(name);
    const button = choice(`tag-${at + 1}`, at < MOST_SWITCHES ? String(at + 1) : "", name, () => (isOn ? takeAway : give)([item], name));
    button.setAttribute("role", "switch");
    button.setAttribute("aria-checked", isOn);
    return button;
  });
  return [
    element("div", { id: "switches", className: "buttons" }, ...switches),
    joined(suggested) !== joined(now) ? choice("accept", "a", `Change to ${listing(suggested)}`, () => settle(suggested)) : "",
    choice("keep", "k", `Keep ${listing(now)}`, () => settle(now)),
    choice("other", "c", "Add a tag…", () => pick((name) => give([item], name))),
  ];
}
