// On the schedule form: the presets, and the expression in words with its next runs.
import { all, on } from "./events.js";

const [cron, zone, timetable] = ["cron", "timezone", "timetable"].map((id) => document.getElementById(id));
let latest = 0;

async function explain() {
  for (const preset of all("[data-cron]")) preset.ariaPressed = preset.dataset.cron === cron.value.trim();
  const turn = ++latest;
  const query = new URLSearchParams({ cron: cron.value, timezone: zone.value });
  const response = await fetch(`${timetable.dataset.source}?${query}`, { redirect: "manual" });
  const html = await response.text();
  if (turn === latest && response.ok) timetable.innerHTML = html;
}

on("input", "#cron, #timezone", explain);
on("click", "[data-cron]", (preset) => {
  cron.value = preset.dataset.cron;
  explain();
});

const local = Intl.DateTimeFormat().resolvedOptions().timeZone;
zone.value ||= [...zone.list.options].some((option) => option.value === local) ? local : "UTC";
explain();
