// A [data-completes] field asks that address for the few values that fit what has been typed.
import { on } from "./events.js";

const offered = Object.assign(document.createElement("datalist"), { id: "completions" });
let waiting, asking;

async function offer(field) {
  const address = new URL(field.dataset.completes, location);
  address.searchParams.set("typed", field.value);
  try {
    const reply = await fetch(address, { signal: (asking = new AbortController()).signal });
    const found = await reply.json();
    offered.replaceChildren(...found.map(({ value, label }) => new Option(label ?? "", value)));
  } catch {
    // The field works without them.
  }
}

function offerSoon(field) {
  clearTimeout(waiting);
  asking?.abort();
  waiting = setTimeout(offer, 250, field);
}

on("focusin", "[data-completes]", (field) => {
  offered.replaceChildren();
  document.body.append(offered);
  field.setAttribute("list", offered.id);
  offerSoon(field);
});

on("input", "[data-completes]", (field, { inputType }) => {
  const isPicked = !inputType || inputType === "insertReplacementText";
  if (isPicked && field.closest("#filters")) field.form.requestSubmit();
  else offerSoon(field);
});
