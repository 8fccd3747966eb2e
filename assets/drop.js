// Files dropped anywhere on the page go to the Open button, which exists only once its tab has been shown.
const holdsFiles = (event) => event.dataTransfer?.types.includes("Files");
window.addEventListener("dragover", (event) => holdsFiles(event) && event.preventDefault());
window.addEventListener("drop", async (event) => {
  if (!event.dataTransfer || !holdsFiles(event)) return;
  event.preventDefault();
  const dropped = new DataTransfer();
  for (const file of event.dataTransfer.files) dropped.items.add(file);
  for (const tab of document.querySelectorAll("button")) if (tab.dataset.tabId === "paste") tab.click();
  /** @type {HTMLInputElement | null | undefined} */ let input;
  while (!(input = document.querySelector("#open-file")?.parentElement?.querySelector("input[type=file]")))
    await new Promise(requestAnimationFrame);
  input.files = dropped.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
