const get = (id) => document.getElementById(id);
const review = JSON.parse(get("review").textContent);
const { classes, items } = review;
const thousands = (count) => count.toLocaleString("en");
const webp = (data) => `data:image/webp;base64,${data}`;
const byContent = (list) => new Map(list.map((it) => [it.content, it]));
items.forEach((item, place) => (item.place = place));

// What is on the screen. `list` and `at` are for going through images one by one.
let view = { tab: "", list: null, at: 0 };

// Strings among the children stay text, whatever they hold.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const noun = review.is_text ? "text" : "image";
const preview = (item, size, properties = {}) =>
  review.is_text ? element("blockquote", { dir: "auto" }, item.text || "(empty)") : element("img", { src: store.source(item, size), alt: "", ...properties });

function warn(text) {
  Object.assign(get("notice"), { textContent: text, hidden: !text });
}
