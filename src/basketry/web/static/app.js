"use strict";

// The server draws every page. When a live form changes, its page is asked for again, and the regions that differ
// are swapped in. So users' text is escaped in one place, and each state of a page has an address.

const toast = document.getElementById("toast");
const spoken = document.getElementById("spoken");
const CONTROLS = "button, input:not([type=hidden]), a[href]:not([tabindex])";
const drawn = new Map([...document.querySelectorAll("[data-region]")].map((region) => [region.id, region.outerHTML]));

function swap(region, fresh) {
  const active = document.activeElement;
  const hadFocus = region.contains(active);
  const alike = (root) => [...root.querySelectorAll(CONTROLS)].filter((one) => one.tagName === active.tagName);
  const place = hadFocus ? alike(region).indexOf(active) : -1;
  const form = region.closest("form");
  region.replaceWith(fresh);
  if (!hadFocus) return;
  // The keyboard stays where it was: on the same control, or else on the one that has taken its place.
  const choices = alike(fresh);
  const same = choices.find((one) => active.name && one.name === active.name && one.value === active.value);
  const nearest = choices[Math.min(place, choices.length - 1)] ?? form?.querySelector("[type=search]");
  (same ?? nearest)?.focus({ preventScroll: Boolean(same) });
}

function show(page, always) {
  const news = [];
  for (const fresh of page.querySelectorAll("[data-region]")) {
    if (!always && drawn.get(fresh.id) === fresh.outerHTML) continue;
    const region = document.getElementById(fresh.id);
    if (!region) return location.reload(); // The shop was replaced by one with other parts.
    drawn.set(fresh.id, fresh.outerHTML);
    news.push(fresh.dataset.region);
    swap(region, fresh);
  }
  spoken.textContent = news.filter(Boolean).join(". ");
}

async function ask(address, options) {
  let response, text;
  try {
    response = await fetch(address, options);
    text = await response.text();
  } catch {
    throw new Error("The server does not answer: check that it is running, and try again.");
  }
  if (response.status === 401) location.reload();
  const page = new DOMParser().parseFromString(text, "text/html");
  if (response.ok) return page;
  throw new Error(page.getElementById("refusal")?.textContent ?? `The server answered ${response.status}: try again.`);
}

const queryOf = (form, ...more) => new URLSearchParams([...new FormData(form), ...more].filter(([, value]) => value));

function follow(form) {
  const presses = [];
  let changed = false;
  let running = false;

  // One request at a time, each from the state that the last one left: no press is lost, and typing is gathered.
  async function run() {
    if (running) return;
    running = true;
    form.setAttribute("aria-busy", "true");
    try {
      while (changed || presses.length) {
        const press = presses.splice(0, 1);
        changed = false;
        const page = await ask(`?${queryOf(form, ...press)}`);
        const isBehind = changed && document.activeElement.closest("[data-region]");
        if (press.length || !isBehind) show(page);
      }
      toast.textContent = "";
      history.replaceState(null, "", `?${queryOf(form)}`);
    } catch (error) {
      presses.length = 0;
      if (error.name !== "SecurityError") toast.textContent = error.message; // Safari limits changes of address.
    }
    running = false;
    form.removeAttribute("aria-busy");
  }

  form.addEventListener("input", () => ((changed = true), run()));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.submitter?.name) presses.push([event.submitter.name, event.submitter.value]);
    else changed = true;
    run();
  });
}

function preview(form) {
  const result = () => document.getElementById("preview");
  let edits = 0;
  // A field that this kind of campaign hides must neither be sent nor hold the form up.
  const choose = () => {
    for (const field of form.querySelectorAll("[data-for] :is(input, select)")) {
      field.disabled = !field.closest("[data-for]").dataset.for.split(" ").includes(form.elements.kind.value);
    }
  };
  choose();
  form.addEventListener("input", choose);
  form.addEventListener("reset", () => setTimeout(choose));
  for (const kind of ["input", "reset"]) form.addEventListener(kind, () => (edits++, result().classList.add("stale")));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.hasAttribute("aria-busy")) return;
    const body = new FormData(form);
    const size = [...body.values()].reduce((sum, value) => sum + (value.size ?? value.length) + 200, 0);
    const before = edits;
    toast.textContent = "";
    form.setAttribute("aria-busy", "true");
    try {
      const most = Number(form.dataset.most);
      if (size > most) throw new Error(`The files are over the limit of ${most / 1e6} MB: upload less at a time.`);
      show(await ask(form.getAttribute("action"), { method: "POST", body }), true);
      result().classList.toggle("stale", edits > before);
      result().focus({ preventScroll: true });
      result().scrollIntoView({ block: "start" });
    } catch (error) {
      toast.textContent = error.message;
    }
    form.removeAttribute("aria-busy");
  });
}

function tryOut(form) {
  const [status, answer] = [form.querySelector("output"), form.querySelector("pre")];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { address, body } = Object.fromEntries(new FormData(form));
    const post = { method: "POST", body, headers: { "content-type": "application/json" } };
    const start = performance.now();
    try {
      const response = await fetch(address ? `./${address.trim().replace(/^\/+/, "")}` : form.dataset.try, address ? {} : post);
      answer.textContent = JSON.stringify(await response.json(), null, 2);
      status.value = `${response.status} in ${Math.round(performance.now() - start)} ms`;
      answer.hidden = false;
    } catch {
      status.value = "No JSON came back: check the address, and that the server is running.";
      answer.hidden = true;
    }
  });
}

for (const form of document.querySelectorAll("[data-live]")) (form.method === "post" ? preview : follow)(form);
document.querySelectorAll("[data-try]").forEach(tryOut);
toast.addEventListener("click", () => (toast.textContent = ""));
const tab = document.querySelector(".tabs [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - (innerWidth - tab.offsetWidth) / 2;

addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "Escape") toast.textContent = "";
  if (event.key !== "/" || !search || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
  search.select();
});
