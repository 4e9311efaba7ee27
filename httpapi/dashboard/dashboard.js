// Polls v1/status for one page of tags, and shows it. Rows are updated in place,
// so that a refresh takes neither the focus nor a click from the user.

const pageSize = 25;
const samples = 150;
const refreshMs = 2000;
const year = 365 * 86400;
const databases = { mysql: "MySQL", mariadb: "MariaDB", postgres: "PostgreSQL", sqlite: "SQLite" };

const $ = (selector, root = document) => root.querySelector(selector);
const exact = (n) => BigInt(n).toLocaleString("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const rate = (n) => (n < 0.01 ? "0" : compact(n < 10 ? n.toFixed(2) : n));
const grouped = (s) => s.replace(/\b\d{5,}\b/g, exact);
const month = new Intl.DateTimeFormat("en", { year: "numeric", month: "short" }).format;
const sentence = (s) => s.charAt(0).toUpperCase() + s.slice(1);

function duration(seconds) {
  if (seconds >= year) return "1 yr +";
  for (const [size, unit] of [[86400, "d"], [3600, "h"], [60, "min"]]) {
    if (seconds >= 2 * size) return `${Math.floor(seconds / size)} ${unit}`;
  }
  return `${Math.floor(seconds)} s`;
}

// put sets an element's text, and hides the element if there is none.
function put(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = text === "";
}

function tone(element, name) {
  for (const each of ["good", "warn", "bad"]) element.classList.toggle(each, each === name);
}

function fill(element, share) {
  $(".bar i", element).style.width = `${100 * Math.min(Math.max(share || 0, 0), 1)}%`;
}

// chart draws the rates up to the right edge of a width of so many slots.
function chart(svg, rates = [], slots = samples) {
  const peak = Math.max(...rates, 1e-9);
  const x = (i) => (100 - ((rates.length - 1 - i) * 100) / (slots - 1)).toFixed(2);
  const line = rates.map((r, i) => `${i ? "L" : "M"}${x(i)} ${(100 - (100 * r) / peak).toFixed(1)}`).join("");
  $(".line", svg).setAttribute("d", line);
  $(".area", svg).setAttribute("d", line && `${line}V100H${x(0)}Z`);
}

// sync gives list one child for each item, reusing the child that had its key.
function sync(list, template, items, keyOf, show) {
  const old = new Map([...list.children].map((child) => [child.key, child]));
  items.forEach((item, i) => {
    const key = keyOf(item);
    const child = old.get(key) ?? $(template).content.firstElementChild.cloneNode(true);
    old.delete(key);
    child.key = key;
    show(child, item);
    if (list.children[i] !== child) list.insertBefore(child, list.children[i] ?? null);
  });
  while (list.children.length > items.length) list.lastElementChild.remove();
  list.hidden = items.length === 0;
}

const runwayTone = (seconds) => (seconds < 1 ? "bad" : seconds < 60 ? "warn" : "");

function showBuffer(row, buffer, slots) {
  row.classList.toggle("idle", !buffer);
  put($(".rate .value", row), buffer ? `${rate(buffer.rate)}/s` : "–");
  put($(".runway .value", row), buffer ? duration(buffer.runway_seconds) : "–");
  tone($(".runway", row), buffer && runwayTone(buffer.runway_seconds));
  $(".chart", row).toggleAttribute("hidden", !buffer);
  $(".unused", row).hidden = !!buffer;
  for (const name of ["current", "preloaded"]) {
    const gauge = $(`.${name}`, row);
    gauge.hidden = !buffer;
    if (!buffer) continue;
    fill(gauge, buffer[name] / buffer.current_size);
    put($(".value", gauge), compact(buffer[name]));
  }
  chart($(".chart", row), buffer?.rates, slots);
}

function showRoom(cell, tag) {
  const limited = tag.limit !== "0";
  const end = tag.advice.forecast?.limit_at;
  put($(".value", cell), limited ? `${compact(BigInt(tag.limit) - BigInt(tag.max_id))} left` : "No limit");
  put($(".note", cell), [limited && `of ${compact(BigInt(tag.limit))}`, end && `until ${month(new Date(end))}`].filter(Boolean).join(", "));
  $(".bar", cell).hidden = !limited;
  fill(cell, 1 - tag.used);
  tone(cell, tag.used >= 0.95 ? "bad" : tag.used >= 0.8 ? "warn" : "");
}

function showStep(cell, tag, canAdmin) {
  const { step, reason } = tag.advice;
  put($(".value", cell), step ? exact(step) : "–");
  // The whole reason is kept for advice that asks for a change.
  put($(".note", cell), step ? sentence(tag.apply ? grouped(reason) : reason.replace(/;.*/, "").replace(/^too little history:.*/, "no advice yet")) : "");
  $(".note", cell).title = reason;
  const button = $(".apply", cell);
  put(button, tag.apply ? `Set to ${exact(tag.apply.step)}` : "");
  button.disabled = !canAdmin;
  button.title = canAdmin ? "" : "Needs a token with the scope admin";
  button.onclick = () => confirmStep(tag);
}

function showTags(status, slots) {
  sync($("#tags"), "#tag-row", status.tags, (tag) => tag.tag, (row, tag) => {
    put($(".name", row), tag.tag);
    put($(".counter", row), tag.advice.step ? `reserved to ${exact(tag.max_id)}` : "");
    put($(".trouble", row), sentence(tag.trouble ?? ""));
    showBuffer(row, tag.buffer, slots);
    showRoom($(".room", row), tag);
    showStep($(".step", row), tag, status.can_admin);
  });
  $("#columns").hidden = status.matched === 0;
  const none = status.tag_count ? "No tag matches." : status.outage ? "The tags cannot be read." : "No tags yet. Add one with: allot tag create order";
  put($("#no-tags"), status.matched ? "" : none);
  $("#pager").hidden = status.matched <= pageSize;
  put($("#range"), `${exact(offset + 1)}–${exact(offset + status.tags.length)} of ${exact(status.matched)}`);
  $("#previous").disabled = offset === 0;
  $("#next").disabled = offset + pageSize >= status.matched;
}

function showItem(item, kind, title, detail, when) {
  tone($(".dot", item), kind);
  put($(".title", item), title);
  put($(".detail", item), detail);
  put($(".when", item), when);
}

function showLeases(status) {
  const leases = status.leases ?? [];
  put($("#layout"), status.layout ?? "");
  sync($("#leases"), "#item", leases, (lease) => lease.worker, (item, lease) => {
    const left = (Date.parse(lease.until) - Date.parse(status.now)) / 1000;
    showItem(item, left > 0 ? "good" : "warn", `Worker ${lease.worker}`, lease.holder, left > 0 ? `${duration(left)} left` : "run out");
  });
  put($("#no-leases"), leases.length ? "" : "No worker is leased.");
}

function showEvents(status) {
  sync($("#events"), "#item", status.events, (e) => e.time + e.tag + e.message, (item, e) => {
    const age = Math.max(Date.parse(status.now) - Date.parse(e.time), 0) / 1000;
    showItem(item, e.level === "error" ? "bad" : "warn", e.tag ? `${e.tag}: ${e.message}` : sentence(e.message), e.detail ?? "", `${duration(age)} ago`);
    $(".when", item).title = new Date(e.time).toLocaleString();
  });
  $("#no-events").hidden = status.events.length > 0;
}

function showHealth(kind, text, banner) {
  put($("#health"), text);
  tone($("#health"), kind);
  put($("#banner"), banner);
}

function show(status) {
  const database = databases[status.database] ?? status.database;
  if (status.outage) showHealth("bad", `${database} is away`, `IDs in memory are still served, and the counters below may be old. ${sentence(status.outage)}`);
  else showHealth("good", `${database} connected`, "");

  // A young server's charts span one minute, and widen as its history grows.
  const rates = status.rates ?? [];
  const slots = Math.min(Math.max(30, rates.length, ...status.tags.map((tag) => tag.buffer?.rates?.length ?? 0)), samples);
  chart($("#chart svg"), rates, slots);
  put($("#rate"), rates.length ? rate(rates.at(-1)) : "–");
  put($("#peak"), `peak ${rate(Math.max(...rates, 0))}/s`);
  put($("#span"), `${duration(slots * status.sample_seconds)} ago`);
  put($("#issued"), `${compact(status.issued)} issued from segments on this server`);
  put($("#runway"), status.in_use ? duration(status.runway_seconds ?? 0) : "–");
  tone($("#runway"), status.in_use && runwayTone(status.runway_seconds ?? 0));
  put($("#tag-count"), exact(status.tag_count));
  put($("#in-use"), `${exact(status.in_use)} in use on this server`);
  put($("#troubled"), status.troubled ? `${exact(status.troubled)} in need of attention` : "");
  tone($("#troubled"), "bad");
  showTags(status, slots);
  showLeases(status);
  showEvents(status);
}

async function request(path, options) {
  const token = sessionStorage.getItem("allot-token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(15000) });
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw Object.assign(new Error(body.detail ?? `status ${response.status}`), { status: response.status });
  return body;
}

let offset = 0;
let latest = 0; // numbers the refreshes, so that a slow reply cannot replace a newer one
let timer;

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  const query = new URLSearchParams({ q: $("#search").value, sort: $("#sort").value, offset, limit: pageSize });
  const { status, error } = await request(`v1/status?${query}`).then((status) => ({ status }), (error) => ({ error }));
  if (mine !== latest) return;

  const signedIn = sessionStorage.getItem("allot-token") !== null;
  const refused = error?.status === 401 || (error?.status === 403 && signedIn);
  $("#sign-in").hidden = !refused;
  $("#sign-out").hidden = refused || !signedIn;
  document.body.classList.toggle("stale", !!error);
  if (refused) {
    $("main").hidden = true;
    showHealth("", "", "");
    put($("#refusal"), signedIn ? sentence(error.message) : "");
    sessionStorage.removeItem("allot-token");
    $("#token").focus();
    return;
  }
  if (error) {
    showHealth("bad", "No answer", `The server did not give its status; trying again. ${sentence(error.message)}`);
  } else if (offset > 0 && offset >= status.matched) {
    return turnTo(0);
  } else {
    $("main").hidden = false;
    show(status);
  }
  if (!document.hidden) timer = setTimeout(refresh, refreshMs);
}

function turnTo(first) {
  offset = Math.max(first, 0);
  refresh();
}

function confirmStep(tag) {
  put($("#question"), `Change the step of ${tag.tag} from ${exact(tag.advice.step)} to ${exact(tag.apply.step)}?`);
  put($("#why"), `${sentence(grouped(tag.advice.reason))}.`);
  put($("#failure"), "");
  $("#accept").onclick = async () => {
    try {
      await request(`v1/tags/${encodeURIComponent(tag.tag)}`, { method: "PATCH", body: JSON.stringify(tag.apply) });
      $("#confirm").close();
      refresh();
    } catch (error) {
      put($("#failure"), sentence(error.message));
    }
  };
  $("#confirm").showModal();
}

$("#cancel").onclick = () => $("#confirm").close();
$("#search").oninput = $("#sort").onchange = () => turnTo(0);
$("#previous").onclick = () => turnTo(offset - pageSize);
$("#next").onclick = () => turnTo(offset + pageSize);
$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  // A header cannot carry what a paste may bring along, such as a zero-width space.
  sessionStorage.setItem("allot-token", $("#token").value.replace(/[^!-~]/g, ""));
  $("#token").value = "";
  refresh();
};
$("#sign-out").onclick = () => {
  sessionStorage.removeItem("allot-token");
  refresh();
};
document.onvisibilitychange = () => document.hidden || refresh();
refresh();
