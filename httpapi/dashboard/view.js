// Keeps the search, the sort and the page in the address, so that a reload, a
// bookmark and the Back button all bring back the same tags.

const defaults = { q: "", sort: "attention", page: "1", offset: "0", after: "" };
const firstPage = { page: defaults.page, offset: defaults.offset, after: defaults.after };
const sorts = ["attention", "name", "rate", "runway", "limit"];

export const pageSize = 25;

// currentView returns what the address asks for. offset and after say where the page
// starts, and come from the "next" field of the page before.
export function currentView() {
  const given = new URLSearchParams(location.search);
  const view = Object.fromEntries(Object.entries(defaults).map(([name, value]) => [name, given.get(name) ?? value]));
  if (!sorts.includes(view.sort)) view.sort = defaults.sort;
  const wellFormed = /^[1-9]\d{0,8}$/.test(view.page) && /^\d{1,9}$/.test(view.offset);
  return wellFormed ? view : { ...view, ...firstPage };
}

// earlierPages returns the views of the pages that led to this one, oldest first.
const earlierPages = () => history.state?.earlier ?? [];

function addressOf(view) {
  const address = new URL(location.href);
  address.search = new URLSearchParams(Object.entries(view).filter(([name, value]) => value !== defaults[name]));
  return address;
}

// restartWith goes to the first page, with a new search or sort if change has one.
export function restartWith(change) {
  history.replaceState(null, "", addressOf({ ...currentView(), ...change, ...firstPage }));
}

export function goToNextPage({ offset, after }) {
  const view = currentView();
  const next = { ...view, page: String(Number(view.page) + 1), offset: String(offset), after };
  history.pushState({ earlier: [...earlierPages(), view] }, "", addressOf(next));
}

// goToPreviousPage goes to the first page if this one was opened from a link.
export function goToPreviousPage() {
  const earlier = earlierPages();
  history.pushState({ earlier: earlier.slice(0, -1) }, "", addressOf(earlier.at(-1) ?? { ...currentView(), ...firstPage }));
}
