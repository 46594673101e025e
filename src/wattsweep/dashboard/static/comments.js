// Keeps each comment in the browser from the first key until it is saved, and saves it in place.
// A draft is stored under its entry's absolute path, with the comment that it is to replace.
const DRAFT = "wattsweep draft ";
const commentForms = [...document.querySelectorAll("form.comment")];
const unkept = new Set(); // the entries whose drafts the browser refuses to store

function readDraft(entry) {
  try {
    return JSON.parse(localStorage.getItem(DRAFT + entry));
  } catch {
    return null;
  }
}

function writeDraft(entry, draft) {
  unkept.delete(entry);
  try {
    if (draft) localStorage.setItem(DRAFT + entry, JSON.stringify(draft));
    else localStorage.removeItem(DRAFT + entry);
  } catch {
    if (draft) unkept.add(entry);
  }
}

addEventListener("beforeunload", (event) => unkept.size && event.preventDefault());

function watch(form) {
  const { comment, before, next, discard } = form.elements;
  const { entry } = form.dataset;
  const isRetry = "retry" in form.dataset;
  const status = form.querySelector("output");
  let saved = before.value;

  function keep(whenSaved = "") {
    const isDraft = comment.value.trim() !== saved;
    if (!isDraft) before.value = saved;
    writeDraft(entry, isDraft && { text: comment.value, before: before.value });
    discard.hidden = !isDraft || isRetry;
    status.value = isDraft ? "Not saved yet." : whenSaved;
  }

  async function save() {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.action, { method: "POST", body, redirect: "manual" }).catch(
      () => null,
    );
    if (!response) {
      status.value = "Not saved: the server does not answer. Start it again, then press Save.";
    } else if (response.type !== "opaqueredirect") {
      form.submit(); // for the server's page that says why, and holds the text
    } else {
      saved = before.value = body.get("comment").replaceAll("\r\n", "\n").trim();
      keep("Saved.");
      form.closest("td")?.querySelector("span").replaceChildren(saved);
      if (isRetry) location.replace(next.value);
    }
  }

  comment.addEventListener("input", () => keep());
  discard.addEventListener("click", () => {
    comment.value = saved;
    keep();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    save();
  });

  if (isRetry) return;
  const draft = readDraft(entry);
  if (draft) [comment.value, before.value] = [draft.text, draft.before];
  if (comment.value.trim() !== saved) form.closest("details")?.setAttribute("open", "");
  if (draft || comment.value.trim() !== saved) keep();
  // Two tabs share one draft, so that neither types over the other's.
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== DRAFT + entry || !newValue) return;
    comment.value = JSON.parse(newValue).text;
    status.value = "Changed in another tab.";
  });
}
commentForms.forEach(watch);

// Shows the drafts whose entries have been deleted or renamed since they were typed.
function showStrayDrafts(place) {
  const folder = place.dataset.drafts.replace(/\/?$/, "/");
  for (const key of Object.keys(localStorage)) {
    const entry = key.slice(DRAFT.length);
    if (!`${key}/`.startsWith(DRAFT + folder)) continue;
    if (commentForms.some((form) => form.dataset.entry === entry)) continue;
    const notice = place.querySelector("template").content.firstElementChild.cloneNode(true);
    notice.querySelector("span").textContent = entry;
    notice.querySelector(".comment").textContent = readDraft(entry).text;
    notice.querySelector("button").addEventListener("click", () => {
      writeDraft(entry, null);
      notice.remove();
    });
    place.append(notice);
  }
}
document.querySelectorAll("[data-drafts]").forEach(showStrayDrafts);
