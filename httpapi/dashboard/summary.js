// Shows the top of the page: the database's state and this server's figures.

import { $, setChart, setSeverity, setProse, setText } from "./dom.js";
import { compact, count, duration, exact, joined, rate, sentence } from "./format.js";

const databaseNames = { mysql: "MySQL", mariadb: "MariaDB", postgres: "PostgreSQL", sqlite: "SQLite" };

// What the header says for the code of each of the database's findings.
const problemLabels = {
  "unreachable": "is unavailable", "read-only": "is read-only", "missing-grant": "denies access",
  "not-migrated": "needs a migration", "sealed": "is sealed", "unsafe": "is unsafe",
};

export const schemeNames = {
  segment: "segments", ordered: "ordered", redis: "Redis", serial: "serials", ticket: "tickets", snowflake: "Snowflake", uuid: "UUIDs",
};

export function runwaySeverity(seconds) {
  if (seconds < 1) return "error";
  return seconds < 60 ? "warning" : "";
}

// showHealth sets the label in the header, and shows any problem in the banner below it.
export function showHealth(severity, label, { message = "", remedy = "", cause = "" } = {}) {
  setText($("#health"), label);
  setSeverity($("#health"), severity);
  setProse($("#banner .message"), sentence(message));
  setText($("#banner .cause"), cause);
  setProse($("#banner .remedy"), sentence(remedy));
  setSeverity($("#banner"), severity);
  $("#banner").hidden = message === "";
}

function showDatabase(status) {
  const name = databaseNames[status.database] ?? "Database";
  const problem = status.problem;
  if (problem) showHealth(problem.severity, `${name} ${problemLabels[problem.code] ?? "has a problem"}`, problem);
  else showHealth("ok", `${name} connected`);

  const region = status.region;
  setText($("#region"), region ? `Region ${region.number}` : "");
  setText($("#workers"), region ? `This region leases workers ${region.first_worker} to ${region.last_worker}.` : "");
}

function showTraffic(status, slots) {
  const { rates, schemes } = status.traffic;
  setText($("#rate"), rate(status.traffic.rate));
  setText($("#issued"), `${compact(status.traffic.issued)} issued by this server`);
  setText($("#schemes"), schemes.map((each) => `${schemeNames[each.scheme]} ${rate(each.rate)}/s`).join(" · "));
  setText($("#peak"), `peak ${rate(Math.max(...rates, 0))}/s`);
  setText($("#span"), `${duration(slots * status.sample_seconds)} ago`);
  setChart($("#chart svg"), rates, slots);
}

function showRunway({ shortest_runway: shortest }) {
  setText($("#runway"), shortest ? duration(shortest.seconds) : "–");
  setSeverity($("#runway"), shortest && runwaySeverity(shortest.seconds));
  setText($("#runway-note"), shortest ? `is how long “${shortest.tag}” lasts without the database` : "no tag is served from memory yet");
}

function showCounts(status) {
  setText($("#tag-count"), `${exact(status.tag_count)}${status.counting ? "+" : ""}`);
  setText($("#in-use"), `${exact(status.in_use)} in use on this server`);
  setText($("#attention"), joined([status.errors && `${exact(status.errors)} failing`, status.warnings && `${exact(status.warnings)} with a warning`], ", "));
  setSeverity($("#attention"), status.errors ? "error" : "warning");

  let checked = "";
  if (status.counting) checked = "still checking the rest";
  else if (status.survey_age_seconds >= 10) checked = `all checked ${duration(status.survey_age_seconds)} ago`;
  setText($("#checked"), checked);
  document.title = status.errors ? `Allot (${count(status.errors, "tag")} failing)` : "Allot";
}

export function showSummary(status, slots) {
  showDatabase(status);
  showTraffic(status, slots);
  showRunway(status);
  showCounts(status);
}
