// The address holds the state, as in "#findings?q=unfold&target=0&open=NAME". Every step that the
// reader takes is an entry in the history, and the page is drawn from the entry.
const form = document.getElementById("filters");
const search = document.getElementById("search");
const selects = [...form.querySelectorAll("select")];
const findings = [...document.querySelectorAll(".finding")];
const rows = [...document.querySelectorAll("#matrix .op")];
const counts = [...document.querySelectorAll("#coverage .op")];
const sections = [...document.querySelectorAll("section")];
const texts = index.map((entry) => entry.text.toLowerCase());
// An op is also found as torch.gather, F.gelu, x.view( or aten::gather.default.
const SPELLING = /^(torch\.|ops\.|aten[.:]+|nn\.|functional\.|tensor\.|[fx]?\.)+(?=\w)|(?<=\w)(\.default|\.out|\.tensor|\(\)?)$/g;
let typing = false; // a word is one step, and not one for each letter

function current() {
  const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { place, params: new URLSearchParams(query) };
}

function address(place, params) {
  return `#${place}${params.size ? "?" : ""}${params}`;
}

function filter(params) {
  for (const field of [search, ...selects]) {
    const value = params.get(field.name) ?? "";
    if (field.value !== value) field.value = value;
  }
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean).map((word) => word.replace(SPELLING, ""));
  const active = selects.filter((select) => select.value);
  const fits = (at) =>
    active.every((select) => index[at][select.name].includes(select.value)) &&
    words.every((word) => texts[at].includes(word));
  show(findings, fits, "shown", "no-findings");
  const named = (row) => !words.length || words.some((word) => row.cells[0].textContent.toLowerCase().includes(word));
  show(rows, (at) => named(rows[at]), "rows", "no-ops");
  show(counts, (at) => named(counts[at]), "covered", "no-coverage");
  for (const target of document.querySelectorAll("#coverage details")) {
    target.classList.toggle("searched", words.length > 0);
    if (words.length) target.open = Boolean(target.querySelector(".op:not([hidden])"));
  }
  for (const group of document.querySelectorAll("#matrix tbody")) {
    group.hidden = !group.querySelector(".op:not([hidden])");
  }
}

function show(elements, fits, counter, ifNone) {
  let shown = 0;
  elements.forEach((element, at) => {
    const fit = fits(at);
    shown += fit;
    if (element.hidden === fit) element.hidden = !fit;
  });
  document.getElementById(counter).value = `${shown} of ${elements.length}`;
  document.getElementById(ifNone).hidden = shown > 0 || !elements.length;
}

function draw() {
  typing = false;
  const { place, params } = current();
  const element = place ? document.getElementById(place) : null;
  filter(params);
  if (element?.hidden) filter(new URLSearchParams());
  const named = findings.filter((finding) => params.getAll("open").includes(finding.id));
  if (findings.includes(element)) named.push(element);
  const gone = [place, ...params.getAll("open")].find((id) => id && !document.getElementById(id));
  document.getElementById("gone").hidden = !gone;
  document.querySelector("#gone code").textContent = gone ?? "";
  const first = findings.find((finding) => !finding.hidden);
  const open = new Set(named.length || gone || params.has("open") ? named : [first]);
  for (const finding of findings) {
    if (open.has(finding)) build(finding);
    if (finding.open !== open.has(finding)) finding.open = open.has(finding);
  }
  const latest = place === "findings" && named.find(({ id }) => id === params.getAll("open").at(-1));
  const focus = latest || element;
  if (focus instanceof HTMLDetailsElement) focus.open = true;
  (focus?.querySelector(":scope > summary") ?? focus)?.focus({ preventScroll: true });
  (focus ?? document.body).scrollIntoView();
}

function build(details) {
  const markup = details.querySelector(":scope > noscript");
  if (markup) markup.outerHTML = markup.textContent;
}

function changeFilters(event) {
  const { place, params: before } = current();
  const params = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const section = event.target === search ? inSight(place) : document.getElementById("findings");
  filter(params);
  for (const id of [...before.getAll("open"), place]) {
    if (findings.some((finding) => finding.id === id && !finding.hidden)) params.append("open", id);
  }
  const goesOn = typing && event.target === search;
  history[goesOn ? "replaceState" : "pushState"](null, "", address(section.id, params));
  typing = event.target === search;
  if (section !== sections[0] || section.getBoundingClientRect().top < 0) section.scrollIntoView();
}

// The section that the address names, unless the reader has scrolled away from it.
function inSight(place) {
  const named = document.getElementById(place || "findings")?.closest("section");
  const top = (section) => section.getBoundingClientRect().top;
  const shows = named && top(named) < innerHeight && named.getBoundingClientRect().bottom > innerHeight / 4;
  return shows ? named : (sections.findLast((section) => top(section) < innerHeight / 2) ?? sections[0]);
}

function noteOpening(finding) {
  const { place, params } = current();
  const ids = [...params.getAll("open"), ...findings.map(({ id }) => id).filter((id) => id === place)];
  const open = ids.filter((id) => id && id !== finding.id).concat(finding.open ? [] : [finding.id]);
  params.delete("open");
  for (const id of open.length ? open : [""]) params.append("open", id);
  history.pushState(null, "", address("findings", params));
  typing = false;
}

document.addEventListener("click", (event) => {
  const summary = event.target.closest(".finding > summary");
  if (summary) noteOpening(summary.parentElement);
  // A link to a section keeps the filters.
  const link = event.target.closest("nav a, thead a");
  if (link) link.hash = address(link.hash.slice(1).split("?")[0], current().params);
  // The browser does nothing for a link to where it is already, and the reader may have scrolled.
  if (event.target.closest("a[href^='#']")?.hash === location.hash) draw();
});
document.addEventListener("toggle", (event) => build(event.target), { capture: true });
form.addEventListener("change", changeFilters);
form.addEventListener("submit", (event) => event.preventDefault());
search.addEventListener("input", changeFilters);
search.addEventListener("change", () => (typing = false));
addEventListener("hashchange", draw);
history.scrollRestoration = "manual";
for (const control of document.querySelectorAll("nav > [hidden], form")) control.hidden = false;
draw();
