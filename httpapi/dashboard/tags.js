// Shows one page of tags.

import { openDetails, openSettings } from "./dialogs.js";
import { $, setBar, setChart, setChildren, setSeverity, setProse, setText } from "./dom.js";
import { capitalized, compact, date, duration, exact, joined, rate, sentence, withGroupedDigits } from "./format.js";
import { runwaySeverity, schemeNames } from "./summary.js";
import { pageSize } from "./view.js";

// The setting that a finding's button opens, by the finding's code.
const remedySettings = {
  "stopped": "limit", "exhausted": "limit", "near-limit": "limit", "limit-soon": "limit",
  "failover-would-stop": "limit", "over-budget": "max_rate",
};
const remedyButtons = { limit: "Raise the limit", max_rate: "Raise the max rate" };

function showIdentity(row, tag) {
  const name = $(".name", row);
  setText(name, tag.tag);
  name.onclick = () => openDetails(tag);
  setText($(".retired", row), tag.stored?.retired ? "retired" : "");
  setText($(".counter", row), tag.stored ? `reserved to ${exact(tag.stored.max_id)}` : "");
}

function showRate(cell, traffic, slots) {
  setText($(".value", cell), traffic ? `${rate(traffic.rate)}/s` : "–");
  const schemes = traffic?.schemes ?? [];
  const onlySegments = schemes.every((scheme) => scheme === "segment");
  setText($(".note", cell), onlySegments ? "" : schemes.map((scheme) => schemeNames[scheme]).join(", "));
  const rates = traffic?.rates ?? [];
  $(".chart", cell).toggleAttribute("hidden", rates.length === 0);
  setChart($(".chart", cell), rates, slots);
}

function showBuffer(row, tag) {
  const buffer = tag.buffer;
  for (const name of ["current", "preloaded"]) {
    const gauge = $(`.${name}`, row);
    gauge.hidden = !buffer;
    if (!buffer) continue;
    setBar(gauge, buffer[name] / buffer.current_size);
    setText($(".value", gauge), compact(buffer[name]));
  }
  let note = "";
  if (!buffer) note = tag.traffic || tag.severity === "error" ? "no IDs in memory" : "not in use on this server";
  setText($(".unbuffered", row), note);
  setText($(".runway .value", row), buffer ? duration(buffer.runway_seconds) : "–");
  setSeverity($(".runway", row), buffer && runwaySeverity(buffer.runway_seconds));
}

function showLimit(cell, tag) {
  const limit = tag.limit;
  const unlimited = tag.stored ? "No limit" : "–";
  setText($(".value", cell), limit ? `${compact(BigInt(limit.left))} left` : unlimited);
  setText($(".note", cell), limit ? joined([`limit ${compact(BigInt(limit.highest))}`, limit.reached_at && `until ${date(limit.reached_at)}`], ", ") : "");
  $(".bar", cell).hidden = !limit;
  setBar(cell, limit && limit.left !== "0" ? 1 - limit.used : 0);
  setSeverity(cell, tag.findings.find((finding) => remedySettings[finding.code] === "limit")?.severity);
}

function showStep(cell, tag, canAdmin) {
  const advice = tag.advice;
  setText($(".value", cell), tag.stored ? exact(tag.stored.step) : "–");
  setText($(".note", cell), advice ? capitalized(withGroupedDigits(advice.reason)) : "");
  const button = $(".advice", cell);
  setText(button, advice ? `${canAdmin ? "Set to" : "Advised:"} ${exact(advice.step)}` : "");
  button.disabled = !canAdmin;
  button.onclick = () => openSettings(tag, { focus: "step", advice });
}

function showFindings(list, tag, canAdmin) {
  const problems = tag.findings.filter((finding) => finding.severity !== "ok");
  setChildren(list, "#finding", problems, (finding) => finding.code, (item, finding) => {
    setSeverity(item, finding.severity);
    setText($(".severity", item), capitalized(finding.severity));
    setProse($(".message", item), sentence(finding.message));
    setProse($(".remedy", item), sentence(finding.remedy));
    setText($(".cause", item), finding.cause ?? "");
    const setting = remedySettings[finding.code];
    const button = $("button", item);
    setText(button, (canAdmin && tag.stored && remedyButtons[setting]) || "");
    button.onclick = () => openSettings(tag, { focus: setting });
  });
}

function showRow(row, tag, status, slots) {
  row.dataset.severity = tag.severity ?? "";
  row.classList.toggle("idle", !tag.traffic);
  showIdentity(row, tag);
  showRate($(".rate", row), tag.traffic, slots);
  showBuffer(row, tag);
  showLimit($(".limit", row), tag);
  showStep($(".step", row), tag, status.can_admin);
  showFindings($(".findings", row), tag, status.can_admin);
}

// showListNote says why the list is empty or inexact, if it is.
function showListNote(status, view) {
  const empty = status.tags.length === 0;
  const newDatabase = empty && !view.q && !status.outage && !status.limited;
  $("#welcome").hidden = !newDatabase;
  $("#create-first").hidden = !status.can_admin;
  $("#ask-admin").hidden = status.can_admin;

  let text = "";
  if (status.outage) text = "The tags cannot be read now, so this list may be old or incomplete.";
  else if (empty && view.q) text = `No tag starts with “${view.q}”.`;
  else if (empty && status.limited) text = "None of the tags that this token is limited to exists yet.";
  else if (status.counting) text = "The server is still checking the tags, so some that need attention may not be listed first yet.";
  else if (status.rough_order) text = "With this many tags, only the first 100 are sure to be in this order. A search that finds at most 1,000 is sorted exactly.";
  setText($("#list-note"), text);
}

function showPager(status, view) {
  const first = (Number(view.page) - 1) * pageSize + 1;
  const last = first + status.tags.length - 1;
  const total = status.matched_more ? `more than ${exact(Math.max(status.matched, last - 1))}` : exact(status.matched);
  setText($("#range"), `${exact(first)}–${exact(last)} of ${total}`);
  $("#previous").disabled = first === 1;
  $("#next").disabled = !status.next;
  $("#pager").hidden = first === 1 && !status.next;
}

export function showTags(status, view, slots) {
  setChildren($("#tags"), "#tag-row", status.tags, (tag) => tag.tag, (row, tag) => showRow(row, tag, status, slots));
  $("#table").hidden = status.tags.length === 0;
  $("#create").hidden = !status.can_admin;
  showListNote(status, view);
  showPager(status, view);
}
