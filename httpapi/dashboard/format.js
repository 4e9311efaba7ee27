// Turns numbers and times into text. IDs arrive as strings, because a JavaScript
// number rounds above 2^53.

const locale = "en";
const secondsInYear = 365 * 86400;

// exact(1234567) is "1,234,567".
export const exact = (n) => BigInt(n).toLocaleString(locale);

// compact(1234567) is "1.23M".
export const compact = new Intl.NumberFormat(locale, { notation: "compact", maximumSignificantDigits: 3 }).format;

// rate(4150) is "4.15K".
export const rate = (perSecond) => (perSecond < 0.01 ? "0" : compact(perSecond));

// withGroupedDigits("about 12345 IDs") is "about 12,345 IDs".
export const withGroupedDigits = (text) => text.replace(/\b\d{5,}\b/g, exact);

// count(2, "tag") is "2 tags".
export const count = (n, noun) => `${exact(n)} ${noun}${n === 1 ? "" : "s"}`;

const dateFormat = new Intl.DateTimeFormat(locale, { dateStyle: "medium" });
const timeFormat = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "long" });
export const date = (time) => dateFormat.format(new Date(time));
export const dateAndTime = (time) => timeFormat.format(new Date(time));

export const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;

// duration(150) is "2 min". It rounds down.
export function duration(seconds) {
  if (seconds >= secondsInYear) return "1 yr +";
  for (const [size, unit] of [[86400, "d"], [3600, "h"], [60, "min"]]) {
    if (seconds >= 2 * size) return `${Math.floor(seconds / size)} ${unit}`;
  }
  return `${Math.floor(Math.max(seconds, 0))} s`;
}

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// sentence("it is full") is "It is full.", and sentence("") is "".
export const sentence = (text = "") => (/[^.?]$/.test(text) ? `${capitalized(text)}.` : capitalized(text));

// joined lists those of parts that are not empty.
export const joined = (parts, separator) => parts.filter(Boolean).join(separator);
