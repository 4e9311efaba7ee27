// Asks the server for its status every two seconds, and shows it. The server
// searches, sorts and pages the tags, so a reply holds only one page of them.

import { forgetToken, hasToken, keepToken, request } from "./api.js";
import { openCreate } from "./dialogs.js";
import { $, setText } from "./dom.js";
import { secondsBetween, sentence } from "./format.js";
import { showPanels } from "./panels.js";
import { showHealth, showSummary } from "./summary.js";
import { showTags } from "./tags.js";
import { currentView, goToNextPage, goToPreviousPage, pageSize, restartWith } from "./view.js";

const refreshMs = 2000;
const typingPauseMs = 150;

// The server waits three seconds for the database and then answers without it, so a
// longer silence is the server's own.
const silenceMs = 4000;

let shown = null; // the status on the page
let latestRequest = 0; // numbers the requests, so that a slow reply cannot replace a newer one
let timer;

// stopRefreshing cancels the next refresh, and makes the page ignore any reply that is on its way.
function stopRefreshing() {
  latestRequest++;
  clearTimeout(timer);
}

function show(status, view) {
  shown = status;
  document.body.classList.remove("stale");
  document.body.classList.toggle("admin", status.can_admin);
  $("#sign-in").hidden = true;
  $("#overview").hidden = false;

  // A new server's charts are one minute wide, and widen as its samples grow.
  const slots = Math.max(60 / status.sample_seconds, status.traffic.rates.length);
  showSummary(status, slots);
  showTags(status, view, slots);
  showPanels(status);
}

// disablePager is for the time in which the rows shown may not be those that the address asks for.
function disablePager() {
  $("#previous").disabled = $("#next").disabled = true;
}

function showFailure(label, message) {
  document.body.classList.add("stale");
  disablePager();
  showHealth("error", label, { message, remedy: shown ? "The figures below are old. The page keeps trying." : "The page keeps trying." });
}

// signOut forgets the token, removes all that it could see, and asks for another. It
// needs no answer from the server.
function signOut(refusal) {
  forgetToken();
  shown = null;
  stopRefreshing();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const list of document.querySelectorAll("#tags, .list")) list.replaceChildren();
  for (const element of document.querySelectorAll("#overview, #region, #sign-out")) element.hidden = true;
  document.title = "Allot";
  showHealth("", "");
  setText($("#refusal"), sentence(refusal));
  $("#sign-in").hidden = false;
  $("#token").focus();
}

// refresh shows the present view, and schedules the next refresh.
async function refresh() {
  stopRefreshing();
  const thisRequest = latestRequest;
  timer = setTimeout(() => showFailure("Server not answering", "the server has taken the request and has not answered; it may be frozen or overloaded"), silenceMs);
  $("#sign-out").hidden = !hasToken();

  const view = currentView();
  const query = new URLSearchParams({ q: view.q, sort: view.sort, offset: view.offset, after: view.after, limit: pageSize });
  const { status, error } = await request(`v1/status?${query}`).then((status) => ({ status }), (error) => ({ error }));
  if (thisRequest !== latestRequest) return;
  clearTimeout(timer);

  if (error?.status === 401 || (error?.status === 403 && hasToken())) {
    signOut(hasToken() ? error.message : "");
    return;
  }
  if (!document.hidden) timer = setTimeout(refresh, refreshMs);
  if (error) {
    showFailure({ 0: "Server unreachable", 403: "Access refused" }[error.status] ?? "Server error", error.message);
  } else if (status.tags.length === 0 && view.page !== "1" && !status.outage) {
    restartWith({}); // the page is past the end of the list
    await refresh();
  } else {
    show(status, view);
  }
}

// followAddress shows the view that the address asks for.
function followAddress() {
  const view = currentView();
  $("#search").value = view.q;
  $("#sort").value = view.sort;
  refresh();
}

async function turnPage(go) {
  go();
  disablePager();
  await refresh();
  $("#tags-title").focus({ preventScroll: true });
  $("#tags-title").scrollIntoView();
}

function changeList(change, delayMs) {
  restartWith(change);
  disablePager();
  stopRefreshing();
  timer = setTimeout(refresh, delayMs);
}

$("#search").oninput = () => changeList({ q: $("#search").value }, typingPauseMs);
$("#sort").onchange = () => changeList({ sort: $("#sort").value }, 0);
$("#previous").onclick = () => turnPage(goToPreviousPage);
$("#next").onclick = () => turnPage(() => goToNextPage(shown.next));

$("#create").onclick = $("#create-first").onclick = () => {
  const recentFailover = shown.failovers.items.some((failover) => secondsBetween(failover.to, shown.now) < 86400);
  openCreate({ recentFailover });
};

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepToken($("#token").value);
  $("#token").value = "";
  refresh();
};
$("#sign-out").onclick = () => signOut("");

window.onpopstate = followAddress;
document.addEventListener("tagchange", refresh);
document.onvisibilitychange = () => {
  if (!document.hidden && $("#sign-in").hidden) refresh();
};
followAddress();
