// Sends every form that posts. Each refusal appears beside its field, and nothing that was typed is lost.
// The server answers with a place to go, or with HTML for the element that `data-into` names.
import { all, on } from "./events.js";

const busy = new WeakSet();

on("submit", "form[method=post]", (form, event) => {
  event.preventDefault();
  submit(form, event.submitter);
});

export async function submit(form, button, entries = new FormData(form, button)) {
  if (busy.has(form) || (button?.dataset.confirm && !(await confirmed(button)))) return;
  clearProblems(form);
  busy.add(form);
  button?.setAttribute("aria-busy", "true");
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  const answer = await send(form, address, entries);
  if (answer.location) return goTo(answer.location, () => release(form, button));
  release(form, button);
  if (answer.message) return showProblems(form, answer.problems ?? [answer]);
  fill(document.getElementById(button?.dataset.into ?? form.dataset.into), answer.html);
}

function fill(element, html) {
  const [focused, ...unfolded] = [document.activeElement, ...all("details[id][open]", element)].map(({ id }) => id);
  element.innerHTML = html;
  for (const id of unfolded) document.getElementById(id).open = true;
  document.getElementById(focused)?.focus();
  document.dispatchEvent(new Event("updated"));
}

function release(form, button) {
  busy.delete(form);
  button?.removeAttribute("aria-busy");
  if (form.matches(".dropzone")) {
    form.reset();
    form.querySelector(".sending").hidden = true;
  }
}

function goTo(address, onReturn) {
  addEventListener("pageshow", onReturn, { once: true });
  if (new URL(address, location).href === location.href.split("#")[0]) location.reload();
  else location.assign(address);
}

function send(form, address, entries) {
  const size = [...entries.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (size > form.dataset.limit) {
    return { message: `The data is over the limit of ${bytes(form.dataset.limit)}. Compress it, or raise PITHEAD_MAX_UPLOAD.` };
  }
  // Unlike fetch, XMLHttpRequest reports how much has been sent.
  const request = new XMLHttpRequest();
  const isUpload = form.enctype === "multipart/form-data";
  request.open("POST", address);
  request.setRequestHeader("X-Requested-With", "form");
  if (isUpload) request.upload.onprogress = (progress) => showProgress(form, progress);
  request.send(isUpload ? entries : new URLSearchParams(entries));
  return new Promise((resolve) => {
    request.onloadend = () => {
      if (request.getResponseHeader("Content-Type") === "application/json") resolve(JSON.parse(request.response));
      else if (request.status === 200) resolve({ html: request.response });
      else resolve({ message: "Pithead is not answering. Nothing you entered is lost; try again in a moment." });
    };
  });
}

function showProgress(form, { loaded, total }) {
  const sending = form.querySelector(".sending");
  sending.hidden = false;
  sending.firstElementChild.textContent = loaded < total ? `${bytes(loaded)} of ${bytes(total)}` : "Storing…";
  sending.querySelector(".progress").ariaValueNow = Math.round((100 * loaded) / total);
  sending.querySelector(".progress-bar").style.width = `${(100 * loaded) / total}%`;
}

const bytes = (count) => (count < 1e9 ? `${(count / 1e6).toFixed(1)} MB` : `${(count / 1e9).toFixed(1)} GB`);

function clearProblems(form) {
  for (const problem of all(".problem", form)) problem.remove();
  for (const control of all("[aria-invalid]", form)) control.removeAttribute("aria-invalid");
}

function showProblems(form, problems) {
  for (const problem of problems) showProblem(form, problem);
  form.querySelector("[aria-invalid]")?.focus({ preventScroll: true });
  form.querySelector(".problem")?.scrollIntoView({ block: "center" });
}

function showProblem(form, { message, field }) {
  const places = all("[data-field]:not([hidden])", form);
  const place = places.find(({ dataset }) => dataset.field === field || dataset.field.endsWith(`.${field}`));
  const problem = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  // Beside its field, a message need not begin with the field's name.
  const text = place && message.startsWith(`${field}: `) ? message.slice(field.length + 2) : message;
  problem.textContent = text === message ? text : text[0].toUpperCase() + text.slice(1);
  if (place) {
    place.insertBefore(problem, place.querySelector(":scope > .hint"));
    place.closest("details")?.setAttribute("open", "");
    const controls = all("input:not([type=hidden]), select, textarea, summary, button", place);
    (controls.find((control) => control.matches("select") && !control.value) ?? controls[0]).ariaInvalid = "true";
  } else if (form.matches("#act, #bulk")) {
    problem.className = "notice warning";
    document.getElementById("notices").replaceChildren(problem);
  } else {
    const footer = form.querySelector("footer");
    footer ? footer.before(problem) : form.append(problem);
  }
}

function confirmed(button) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = button.dataset.confirm;
  dialog.querySelector("[value=yes]").textContent = button.textContent;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
