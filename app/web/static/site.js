// Conveniences only: every page works without this file.
"use strict";

const find = (selector) => document.querySelector(selector);

// A page with work under way reloads its content, but never under someone's hands.
async function keepCurrent() {
  const seconds = Number(find("[data-live]")?.dataset.live);
  if (!seconds) return;
  await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  try {
    if (!document.hidden) await update();
  } catch {
    // The service is restarting, or the phone is offline.
  }
  keepCurrent();
}

async function update() {
  const response = await fetch(location.href);
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [fresh, shown] = [page.querySelector("[data-live]"), find("[data-live]")];
  const isBusy = shown.querySelector(".popup[open]") || !getSelection().isCollapsed;
  if (fresh) shown.dataset.live = fresh.dataset.live;
  if (!fresh || isBusy || fresh.textContent === shown.textContent) return;
  const focused = document.activeElement.id;
  for (const { id } of shown.querySelectorAll("details[open][id]")) page.getElementById(id)?.setAttribute("open", "");
  shown.replaceWith(fresh);
  document.getElementById(focused)?.focus({ preventScroll: true });
  // A screen reader would repeat an answer that was merely set again.
  const [announcer, answer] = [find("#announcer"), find("[data-announce]").textContent];
  if (announcer.textContent !== answer) announcer.textContent = answer;
}

function closePopups(except) {
  const open = [...document.querySelectorAll(".menu[open], .popup[open]")].filter((popup) => !popup.contains(except));
  for (const popup of open) popup.open = false;
  return open[0];
}

// Scrolls the log's own pane, so that the diagnosis above it stays in view.
function centre(line) {
  const pane = line.closest(".log");
  pane.scrollTop += line.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 4;
}

document.addEventListener("click", async ({ target }) => {
  closePopups(target);
  const button = target.closest("[data-copy]");
  if (button) {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  }
});

// A form that opens below the screen's edge would go unseen. This event does not bubble.
document.addEventListener("toggle", ({ target }) => {
  if (!target.matches(".popup[open]")) return;
  target.querySelector("select").focus({ preventScroll: true });
  target.querySelector("form").scrollIntoView({ block: "nearest" });
}, { capture: true });

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closePopups(null)?.querySelector("summary").focus();
  if (event.key === "/" && !event.target.closest("input, textarea, select") && find("[type=search]")) {
    event.preventDefault();
    find("[type=search]").focus();
  }
});

for (const button of document.querySelectorAll("[data-copy]")) button.hidden = false;
const tab = find(".tabs [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - innerWidth / 3;
if (find("[data-focus]")) centre(find("[data-focus]"));
const openTarget = () => find("details:target")?.setAttribute("open", "");
addEventListener("hashchange", openTarget);
openTarget();
// The browser cannot go back to a form's result. This makes Back and Reload open the form.
if (!location.hash) history.replaceState(null, "", location.href);
find("form[data-send-at-once]")?.submit();
keepCurrent();
