// Comforts only: every page works without this.

const REFRESH_MS = 2000;
const STEADY_MS = 1000;

/**
 * The name of a session's folder is half of its secret. Unlike a cookie, local
 * storage is kept apart by port, so it may lead a new tab back there.
 */
function rememberSession() {
  const folder = location.pathname.match(/^\/owner\/\w+\//)?.[0];
  const remembered = localStorage.getItem("folder");
  if (folder) {
    localStorage.setItem("folder", folder);
  } else if (remembered) {
    localStorage.removeItem("folder");
    location.replace(remembered);
  }
}

/** A button marked data-confirm is pressed twice, and no form is sent twice. */
function guardForms() {
  addEventListener("pageshow", () => document.querySelector("form[aria-busy]")?.removeAttribute("aria-busy")); // after Back
  document.addEventListener("submit", (event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    const button = event.submitter;
    if (button?.dataset.confirm && button.textContent !== button.dataset.confirm) {
      event.preventDefault();
      const label = button.textContent;
      button.textContent = button.dataset.confirm;
      button.addEventListener("blur", () => (button.textContent = label), { once: true });
    } else if (form.hasAttribute("aria-busy")) {
      event.preventDefault();
    } else if (form.method === "post") {
      form.setAttribute("aria-busy", "true");
    }
  });
}

/** What each live part of the page was last sent as, by its id. */
const sent = new Map(Array.from(document.querySelectorAll("[data-live]"), (part) => [part.id, part.innerHTML]));

/** @param {Element} part @param {string} html */
function replace(part, html) {
  const typing = document.activeElement instanceof HTMLInputElement && part.contains(document.activeElement);
  if (typing || sent.get(part.id) === html) return;
  sent.set(part.id, html);
  part.innerHTML = html;
  // An agent can swap what is waiting, so a click aimed at the old purchase must not land on the new one.
  for (const button of part.querySelectorAll("button")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), STEADY_MS);
  }
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "Souk-Refresh": "1" } }).catch(() => null);
  document.getElementById("offline")?.toggleAttribute("hidden", response !== null);
  if (response?.redirected) location.replace(response.url);
  if (!response?.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const html = fresh.getElementById(part.id)?.innerHTML;
    if (html !== undefined) replace(part, html);
  }
}

async function keepFresh() {
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(keepFresh, REFRESH_MS);
}

rememberSession();
guardForms();
if (sent.size > 0) setTimeout(keepFresh, REFRESH_MS / 4);
