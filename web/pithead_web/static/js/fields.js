// The fields made from a schema: conditions, column pickers and repeating rows.
import { all, on } from "./events.js";

function refresh() {
  for (const field of all("[data-only-if]")) {
    const sent = new FormData(field.form);
    const conditions = Object.entries(JSON.parse(field.dataset.onlyIf));
    const applies = conditions.every(([name, values]) => values.includes(sent.getAll(name).at(-1) ?? ""));
    field.hidden = field.disabled = !applies;
  }
  for (const summary of all(".picker summary")) {
    const picked = all(":checked + span", summary.parentElement).map((name) => name.textContent);
    summary.textContent = picked.join(", ") || summary.dataset.none;
  }
}

document.addEventListener("change", refresh);
document.addEventListener("updated", refresh);

on("change", "[data-redraws]", ({ form }) => form.requestSubmit(form.querySelector("[data-redraw]")));

on("input", "[data-narrows]", (search) => {
  for (const pick of all(".pick", search.parentElement)) {
    pick.hidden = !pick.textContent.toLowerCase().includes(search.value.toLowerCase());
  }
});
on("keydown", "[data-narrows]", (_, event) => event.key === "Enter" && event.preventDefault());

on("click", "[data-pick-all]", (button) => {
  const boxes = all(".pick:not([hidden]) input", button.parentElement);
  const checked = !boxes.every((box) => box.checked);
  for (const box of boxes) box.checked = checked;
  refresh();
});

on("click", "[data-add-row]", (button) => {
  const template = button.previousElementSibling;
  template.before(template.content.cloneNode(true));
  template.previousElementSibling.firstElementChild.focus();
});

on("click", "[data-remove-row]", (button) => {
  button.closest(".field").querySelector("[data-add-row]").focus();
  button.parentElement.remove();
});
