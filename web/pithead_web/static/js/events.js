/** Handles an event on every element that matches, now or later. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
