// Updates the page in place, so that a refresh takes neither the focus nor a text
// selection from the user. Nothing here parses text as HTML.

export const $ = (selector, root = document) => root.querySelector(selector);

// setText sets an element's text, and hides the element if the text is empty.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = text === "";
}

// setProse is setText for a message whose commands are `between backticks`.
export function setProse(element, text) {
  element.hidden = text === "";
  if (element.dataset.source === text) return;
  element.dataset.source = text;
  const parts = text.split(/`([^`]+)`/); // the odd parts are the commands
  element.replaceChildren(...parts.map((part, i) => (i % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part)));
}

// setSeverity colours an element as "ok", "warning" or "error". Any other value clears it.
export function setSeverity(element, severity) {
  for (const name of ["ok", "warning", "error"]) element.classList.toggle(name, name === severity);
}

// setBar fills the bar inside an element to a share from 0 to 1.
export function setBar(element, share) {
  $(".bar i", element).style.width = `${100 * Math.min(Math.max(share || 0, 0), 1)}%`;
}

// setChart plots rates, oldest first, on an axis that is `slots` samples wide. The
// latest is at the right edge.
export function setChart(svg, rates, slots) {
  const peak = Math.max(...rates) || 1;
  const x = (i) => (100 - (100 * (rates.length - 1 - i)) / (slots - 1)).toFixed(2);
  const y = (rate) => (100 - (100 * rate) / peak).toFixed(1);
  const line = rates.map((rate, i) => `${i === 0 ? "M" : "L"}${x(i)} ${y(rate)}`).join("");
  $(".line", svg).setAttribute("d", line);
  $(".area", svg).setAttribute("d", line && `${line}V100H${x(0)}Z`);
}

// setChildren gives a list one child for each item, made from a template and filled
// in by show. An item keeps its child, and the focus in it, from one call to the next.
export function setChildren(list, template, items, keyOf, show) {
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const unused = new Map([...list.children].map((child) => [child.dataset.key, child]));
  const children = items.map((item) => {
    const key = String(keyOf(item));
    const child = unused.get(key) ?? $(template).content.firstElementChild.cloneNode(true);
    unused.delete(key);
    child.dataset.key = key;
    show(child, item);
    return child;
  });
  const kept = new Set(children);
  for (const child of [...list.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, i) => {
    if (list.children[i] !== child) list.insertBefore(child, list.children[i] ?? null);
  });
  list.hidden = items.length === 0;

  // Moving an element takes its focus. If it is gone, the focus stays in its section.
  if (focused && !focused.checkVisibility()) list.closest("section")?.querySelector("h2")?.focus({ preventScroll: true });
  else if (focused && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
