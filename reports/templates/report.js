"use strict";
const form = document.getElementById("filters");
const selects = [...document.querySelectorAll("#filters select")];
const findings = [...document.querySelectorAll(".finding")];

function filter(wanted) {
  for (const select of selects) select.value = wanted.get(select.name) ?? "";
  const active = selects.filter((select) => select.value);
  for (const finding of findings) {
    finding.hidden = active.some((select) => finding.dataset[select.name] !== select.value);
  }
  const shown = findings.filter((finding) => !finding.hidden);
  if (form) form.elements.shown.value = `${shown.length} of ${findings.length}`;
}

// The address holds the state: "#findings?target=0&op=view", or the id of one finding.
function follow() {
  const [id, query] = location.hash.slice(1).split("?");
  const element = id ? document.getElementById(id) : null;
  if (query !== undefined || id === "findings" || element?.hidden) {
    filter(new URLSearchParams(query));
  }
  const details = query ? findings.find((finding) => !finding.hidden) : element;
  if (details instanceof HTMLDetailsElement) {
    build(details);
    details.open = true;
    details.querySelector("summary").focus({ preventScroll: true });
  }
  element?.scrollIntoView();
}

function build(details) {
  const markup = details.querySelector(":scope > noscript");
  if (markup) markup.outerHTML = markup.textContent;
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Served over plain HTTP or in a frame, a page has only the older way.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return copied;
  }
}

document.addEventListener("click", async ({ target: button }) => {
  if (!button.dataset?.copy) return;
  const texts = JSON.parse(button.closest(".finding").querySelector("script").textContent);
  button.dataset.label ??= button.textContent;
  button.textContent = (await copy(texts[button.dataset.copy])) ? "Copied" : "The browser refused";
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
});

if (form) {
  form.hidden = false;
  form.addEventListener("change", () => {
    const wanted = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    filter(wanted);
    history.replaceState(null, "", `#findings?${wanted}`);
  });
}
document.addEventListener("toggle", (event) => build(event.target), { capture: true });
document.querySelectorAll("details[open]").forEach(build);
addEventListener("hashchange", follow);
filter(new URLSearchParams());
follow();
