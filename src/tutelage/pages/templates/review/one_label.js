// What is asked about an image that takes one label, and the buttons that answer it.
const rivalOf = (item) => suggestedNames(item).find((name) => !givenNames(item).includes(name));
const namesInQuestion = (item) => [...givenNames(item), rivalOf(item)];

function asking(item) {
  const answer = answers.get(item.content), given = givenNames(item), suggested = rivalOf(item);
  if (answer) return `You answered: ${inWords(item, answer)}. You can change that.`;
  if (given.length > 1) return `This one ${review.is_text ? "text" : "photo"} is filed ${item.files} times, as ${given.join(" and as ")}. Which is it?`;
  if (!given.length) return "Which class is this?";
  if (suggested) return `It is labelled ${given[0]}, but looks like ${suggested}. The chance that its label is wrong is ${Math.round(100 * item.suspicion)}%.${stake(item)}`;
  if (review.alike[item.place]) return `It is labelled ${given[0]}, but its look-alikes have another label. Is ${given[0]} right?`;
  return `It is labelled ${given[0]}. Is that right?`;
}

function choices(item) {
  const given = givenNames(item), suggested = rivalOf(item), choose = (label) => record([item], () => label);
  const rivals = given.length > 1 ? given : (review.alike[item.place] ?? []).flatMap((at) => givenNames(items[at]));
  const numbered = [...new Set(rivals)].filter((name) => name !== suggested && String(given) !== name).slice(0, 9);
  return [
    suggested ? choice("accept", "a", `${given.length ? "Change to" : "It is"} ${suggested}`, () => choose(suggested)) : "",
    given.length === 1 ? choice("keep", "k", `Keep ${given[0]}`, () => choose(given[0])) : "",
    ...numbered.map((name, at) => choice(`label-${at + 1}`, String(at + 1), `It is ${name}`, () => choose(name))),
    choice("other", "c", "Other class…", () => pick(choose)),
  ];
}
