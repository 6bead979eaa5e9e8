// Shows a job in `box` until it ends, and gives its last state.
async function followJob(box, id) {
  const ask = async (path, method) => {
    const response = await fetch(`/api/jobs/${id}${path}`, { method });
    return response.ok ? response.json() : { status: "failed", ...(await response.json()) };
  };
  box.querySelector("button").onclick = () => ask("/cancel", "POST");
  for (;;) {
    const job = await ask("", "GET").catch(() => ({ status: "failed", detail: "The server no longer answers." }));
    if (job.status !== "running") return job;
    showProgress(box, `${job.stage} · ${job.seconds} s`, job.done_pct);
    await new Promise((wake) => setTimeout(wake, 300));
  }
}

function showProgress(box, text, donePct) {
  const bar = box.querySelector("progress");
  box.querySelector("small").textContent = donePct === null ? text : `${text} · ${Math.floor(donePct)}%`;
  if (donePct === null) bar.removeAttribute("value");
  else bar.value = donePct;
}

// Sends a form, and gives the job that it started or the refusal. Only XMLHttpRequest tells how much has been sent.
function startJob(form, address, box) {
  const body = new FormData(form);
  const bytes = [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (bytes > form.dataset.mostBytes) {
    const [given, most] = [bytes, form.dataset.mostBytes].map((size) => `${+(size / 1e6).toPrecision(3)} MB`);
    const mend = "Send fewer files, use the command line, or raise web_max_upload_bytes.";
    return { status: "failed", detail: `That is ${given}, and an upload may have up to ${most}. ${mend}` };
  }
  return new Promise((settle) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    const unsent = "It could not be sent. Check that the server runs. If you have changed a file, choose it again.";
    request.onload = () => settle({ status: "failed", detail: "It failed. The server's log says why.", ...request.response });
    request.onerror = () => settle({ status: "failed", detail: unsent });
    request.onabort = () => settle({ status: "cancelled" });
    // Once all is sent the job may have begun, and only its id can cancel it.
    const cancel = box.querySelector("button");
    cancel.onclick = () => request.abort();
    request.upload.onprogress = (sent) => bytes && showProgress(box, "Uploading", (100 * sent.loaded) / sent.total);
    request.upload.onload = () => (cancel.onclick = () => (box.dataset.cancelled = "yes"));
    request.open("POST", address);
    request.setRequestHeader("Prefer", "respond-async");
    request.send(form.enctype === "multipart/form-data" ? body : new URLSearchParams(body));
  });
}

// A reader's message names the options that would mend it, so those fields come into view.
function showRefusal(form, text) {
  const alert = Object.assign(form.querySelector("[role=alert]"), { hidden: !text, textContent: text });
  const flags = text.match(/--[a-z-]+/g) ?? [];
  for (const field of form.querySelectorAll("[data-flag]")) {
    if (field.classList.toggle("asked", flags.includes(field.dataset.flag))) field.closest("details").open = true;
  }
  if (text) alert.nextElementSibling.scrollIntoView({ block: "nearest" });
}

// The page stays while a job runs, so what was typed and the files that were chosen are still there after a refusal.
for (const form of document.querySelectorAll("form[data-job]:has(.job)")) {
  const box = form.querySelector(".job");
  const setBusy = (busy) => {
    [box.hidden, form.querySelector(".actions").hidden] = [!busy, busy];
    delete box.dataset.cancelled;
  };
  addEventListener("pageshow", () => setBusy(false));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!box.hidden) return;
    setBusy(true);
    showRefusal(form, "");
    showProgress(box, "Starting", null);
    let job = await startJob(form, event.submitter?.getAttribute("formaction") ?? form.getAttribute("action"), box);
    if (job.id && box.dataset.cancelled) await fetch(`/api/jobs/${job.id}/cancel`, { method: "POST" });
    if (job.id) job = await followJob(box, job.id);
    if (job.status === "done") return location.assign(job.page);
    setBusy(false);
    showRefusal(form, job.status === "cancelled" ? "It was cancelled." : job.detail);
  });
}

for (const box of document.querySelectorAll(".job[data-follow]")) {
  followJob(box, box.dataset.follow).then((job) => {
    if (job.id) location.reload();
    else showProgress(box, job.detail, null);
  });
}

// Line numbers, since a message about TOML names its line.
for (const text of document.querySelectorAll(".editor textarea")) {
  const numbers = text.previousElementSibling;
  const redraw = () => {
    numbers.textContent = text.value.split("\n").map((_, at) => at + 1).join("\n");
    numbers.scrollTop = text.scrollTop;
  };
  for (const event of ["input", "scroll"]) text.addEventListener(event, redraw);
  addEventListener("pageshow", () => setTimeout(redraw)); // after the browser has put back what was typed
  redraw();
}
