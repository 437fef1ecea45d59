// Searches the lines of the index. Results are copies of those nodes, so no text becomes markup.
"use strict";

const SHOWN = 200;
const input = document.querySelector("input");
const all = document.getElementById("all");
const found = document.getElementById("found");

// A pasted line has other registers and numbers than the example, so its shape is tried too.
const shape = (text) => text.replace(/-?\b0x[0-9a-f]+|-?\d+/g, "0");

const items = Array.from(all.querySelectorAll("li"), (node) => {
  const name = node.firstChild.textContent.toLowerCase();
  const line = node.lastChild.textContent.toLowerCase();
  const text = `${name} ${line.replace(/\s/g, "")} ${node.dataset.terms.toLowerCase()}`;
  return { node, name, text, shape: shape(line).replace(/\s/g, "") };
});

function matches(query) {
  const words = query.split(/\s+/);
  const whole = words.join("");
  const outline = shape(query).replace(/\s/g, "");
  const tests = [
    (item) => item.name === query,
    (item) => item.name.startsWith(query),
    (item) => item.text.includes(whole),
    (item) => /[a-z]/.test(outline) && /\W/.test(query) && item.shape.includes(outline),
    (item) => words.every((word) => item.text.includes(word)),
  ];
  const ranks = tests.map(() => []);
  for (const item of items) {
    ranks[tests.findIndex((test) => test(item))]?.push(item.node);
  }
  return ranks.flat();
}

function search() {
  const query = input.value.trim().toLowerCase();
  const nodes = query ? matches(query) : [];
  const rest = nodes.length > SHOWN ? `; the first ${SHOWN} are shown` : "";
  found.firstChild.textContent = `${nodes.length} found${rest}`;
  found.lastChild.replaceChildren(...nodes.slice(0, SHOWN).map((node) => node.cloneNode(true)));
  found.hidden = !query;
  all.hidden = Boolean(query);
}

input.value = new URLSearchParams(location.search).get("q") ?? input.value;
input.addEventListener("input", search);
input.focus();
search();
