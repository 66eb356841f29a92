// Numbers and times, as the page writes them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const number = (value) => (value == null ? "–" : whole.format(value));

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Goes before a count of offsets, if compaction or transactions leave some without a record. */
export const atMost = (hasGaps) => (hasGaps ? "at most " : "");

export function bytes(value) {
  if (value == null) return "–";
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), units.length - 1);
  return `${(value / 1000 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");

export function moment(milliseconds) {
  const date = new Date(milliseconds);
  if (milliseconds < 0 || isNaN(date)) return "–";
  const fraction = String(date.getMilliseconds()).padStart(3, "0");
  return `${date.toLocaleDateString("sv")} ${date.toLocaleTimeString("en-GB")}.${fraction}`;
}
