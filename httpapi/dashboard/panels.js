// Shows the lists below the tags: failovers, series, Snowflake leases and the log.

import { $, setChildren, setSeverity, setProse, setText } from "./dom.js";
import { capitalized, count, date, dateAndTime, duration, exact, joined, rate, secondsBetween, sentence } from "./format.js";

// showPanel fills the section with that id from {items, total, error}. describe
// returns an item's {key, severity, title, detail, extra, aside}. If there are no items, the
// section says `none`, unless the reason is that they cannot be seen.
function showPanel(id, panel, none, describe) {
  const section = $(`#${id}`);
  setChildren($("ul", section), "#item", panel.items.map(describe), (item) => item.key, (element, item) => {
    setSeverity($(".dot", element), item.severity);
    setText($(".title", element), item.title);
    setProse($(".detail", element), item.detail);
    setText($(".extra", element), item.extra ?? "");
    setText($(".aside", element), item.aside);
  });
  let note = "";
  if (panel.error) note = sentence(panel.error);
  else if (panel.items.length === 0) note = none;
  else if (panel.total > panel.items.length) note = `${exact(panel.items.length)} of ${exact(panel.total)} are shown.`;
  setProse($(".empty", section), note);
}

const ago = (time, status) => `${duration(secondsBetween(time, status.now))} ago`;

function describeJumps({ jumps, jump_count: total }) {
  const listed = jumps.map((jump) => `${jump.tag} jumped to ${exact(jump.to)}`);
  if (total > jumps.length) listed.push(`and ${count(total - jumps.length, "more tag")}`);
  return listed.join("\n");
}

function showFailovers(status) {
  showPanel("failovers", status.failovers, "This database has had no failover.", (failover) => ({
    key: failover.number,
    severity: "warning",
    title: `Failover ${failover.number}: ${failover.reason}`,
    detail: `Commits in the ${duration(Math.ceil(secondsBetween(failover.from, failover.to)))} before ${dateAndTime(failover.to)} may be lost.`,
    extra: describeJumps(failover),
    aside: ago(failover.to, status),
  }));
}

function showSeries(status) {
  showPanel("series", status.series, "No series yet. Add one with `allot serial NAME --format FORMAT`.", (series) => ({
    key: `${series.kind} ${series.tag}`,
    severity: series.problem?.severity ?? "ok",
    title: series.tag,
    detail: joined([series.kind, series.format, series.last && `latest ${series.last}`], " · "),
    extra: sentence(joined([series.problem?.message, series.problem?.cause], ": ")),
    aside: series.rate === undefined ? "" : `${rate(series.rate)}/s`,
  }));
}

function showLeases(status) {
  setText($("#layout"), status.layout_ends ? `This server's layout ends on ${date(status.layout_ends)}.` : "");
  showPanel("leases", status.leases, "No worker is leased.", (lease) => {
    const left = secondsBetween(status.now, lease.until);
    return {
      key: lease.worker,
      severity: left > 0 ? "ok" : "warning",
      title: `Worker ${lease.worker}`,
      detail: lease.holder,
      aside: left > 0 ? `${duration(left)} left` : "expired",
    };
  });
}

function showEvents(status) {
  const none = status.limited ? "None about this token's tags. It cannot see the others." : "None since this server started.";
  showPanel("events", { items: status.events }, none, (event) => ({
    key: JSON.stringify([event.tag, event.message]),
    severity: event.level === "error" ? "error" : "warning",
    title: event.tag ? `${event.tag}: ${event.message}` : capitalized(event.message),
    detail: event.detail ?? "",
    aside: joined([event.count > 1 && count(event.count, "time"), ago(event.time, status)], ", "),
  }));
}

export function showPanels(status) {
  showFailovers(status);
  showSeries(status);
  showLeases(status);
  showEvents(status);
}
