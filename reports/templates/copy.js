function textFor(button) {
  const finding = button.closest(".finding");
  const what = button.dataset.copy;
  if (what === "view") return location.href;
  if (what === "command") return finding.querySelector(".command").textContent;
  if (what !== "link") return JSON.parse(finding.querySelector("script").textContent)[what];
  const { params } = current();
  params.set("open", finding.id);
  return new URL(address("findings", params), location.href).href;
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
  // Its width stays, or a neighbour would slide under the pointer.
  button.style.width ||= `${button.getBoundingClientRect().width}px`;
  button.style.paddingInline = 0;
  button.dataset.label ??= button.textContent;
  button.textContent = (await copy(textFor(button))) ? "Copied" : "Not copied";
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
});
