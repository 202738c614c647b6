// Keeps each [data-live="seconds"] up to date by fetching its page again and changing only what differs,
// so that scroll, focus, selection and open menus stay. When the page's `data-state` changes, it reloads.
import { all } from "./events.js";

let timer;

function plan() {
  const waits = all("[data-live]").map((element) => 1000 * element.dataset.live);
  if (!timer && waits.length && !document.hidden) timer = setTimeout(poll, Math.min(...waits));
}

async function poll() {
  const sourceOf = (element) => element.dataset.source ?? location.href;
  const live = all("[data-live]");
  let answered = true;
  for (const source of new Set(live.map(sourceOf))) {
    const elements = live.filter((element) => sourceOf(element) === source);
    answered = await update(source, elements).catch(() => false);
  }
  document.getElementById("offline").hidden = answered;
  timer = null;
  document.dispatchEvent(new Event("updated"));
}

async function update(source, elements) {
  const response = await fetch(source, { headers: { "X-Requested-With": "poll" }, redirect: "manual" });
  if (response.status >= 500) return false;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const state = page.querySelector("main")?.dataset.state;
  if (!response.ok || (state !== undefined && state !== document.querySelector("main").dataset.state)) {
    location.reload();
    return new Promise(() => {});
  }
  for (const element of elements) morph(element, page.getElementById(element.id));
  return true;
}

function morph(old, fresh) {
  if (!fresh) return old.remove();
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.dataset.chart && fresh.dataset.chart) return void (old.dataset.chart = fresh.dataset.chart);
  if (old.matches(".dropdown:has(.show)")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const known = new Map([...old.children].map((child) => [child.id, child]));
  for (const [id, child] of known) if (id && !ids.has(id)) child.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    // Elements with an id are matched by it, and other nodes by their place.
    if (node.id) while (next && !next.id) next = drop(next);
    const match = node.id ? known.get(node.id) : next && !next.id && next.nodeName === node.nodeName ? next : null;
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
    if (match) morph(match, node);
  }
  while (next) next = drop(next);
}

function drop(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

document.addEventListener("updated", plan);
document.addEventListener("visibilitychange", plan);
