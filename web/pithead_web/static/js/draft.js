// Keeps what was entered in a [data-draft] form: through Back and a reload, and on the way to another method.
// A draft holds only the fields that were changed, so that another method keeps its own defaults for the rest.
import { all, on } from "./events.js";
import { submit } from "./forms.js";

const form = document.querySelector("form[data-draft]");

/** The form's entries, by field. A repeating row's cells are named `field.part`. */
function entered() {
  const fields = Object.fromEntries(all("[data-field]", form).map(({ dataset }) => [dataset.field, []]));
  for (const entry of new FormData(form)) (fields[entry[0]] ?? fields[entry[0].split(".")[0]])?.push(entry);
  return fields;
}

async function restore(draft) {
  const entries = new FormData(form);
  for (const [name] of Object.keys(draft).flatMap((field) => entered()[field] ?? [])) entries.delete(name);
  for (const [name, value] of Object.values(draft).flat()) entries.append(name, value);
  for (const control of all("aside [name]", form)) control.value = entries.get(control.name) ?? control.value;
  // The server draws the fields, since rows and a lookup's columns have to be made.
  await submit(form, form.querySelector("[data-redraw]"), entries);
  const advanced = document.getElementById("advanced");
  advanced.open = all("[data-field]", advanced).some(({ dataset }) => dataset.field in draft);
}

if (form) {
  const carried = JSON.parse(sessionStorage.getItem("draft"));
  sessionStorage.removeItem("draft");
  const draft = history.state?.draft ?? (carried?.to === location.href ? carried.draft : {});
  const keep = () => history.replaceState({ draft }, "");
  keep();
  if (Object.keys(draft).length) await restore(draft);

  let before = entered();
  const note = () => {
    const now = entered();
    const changed = Object.entries(now).filter(([name, is]) => JSON.stringify(is) !== JSON.stringify(before[name]));
    before = now;
    Object.assign(draft, Object.fromEntries(changed));
    if (changed.length) keep();
  };
  for (const type of ["input", "change", "click"]) document.addEventListener(type, note);

  on("click", "a[data-carries]", ({ href }) => {
    // The settings copied from an earlier job go along, as if they had been typed.
    const copied = Object.entries(entered()).filter(([name]) => JSON.parse(form.dataset.draft).includes(name));
    sessionStorage.setItem("draft", JSON.stringify({ to: href, draft: { ...Object.fromEntries(copied), ...draft } }));
  });
}
