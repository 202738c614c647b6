// The SQL editor: inserts names at the cursor, previews on Ctrl+Enter, and keeps its text through Back and a reload.
import { on } from "./events.js";

const form = document.querySelector("form[data-query]");

if (form) {
  const { sql, name } = form.elements;
  const keep = () => history.replaceState({ query: [sql.value, name.value] }, "");
  if (history.state?.query) [sql.value, name.value] = history.state.query;
  form.addEventListener("input", keep);

  on("click", "[data-insert]", ({ dataset }) => {
    const apart = /[\w",*]$/.test(sql.value.slice(0, sql.selectionStart)) ? " " : "";
    sql.setRangeText(apart + dataset.insert, sql.selectionStart, sql.selectionEnd, "end");
    sql.focus();
    keep();
  });

  sql.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.querySelector("[data-into]").click();
  });
}
