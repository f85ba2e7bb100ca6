// The pages work without this script. It adds dropping, upload progress and live progress, and makes
// no markup of its own: all that it shows was rendered by the server.
"use strict";

const byId = (id) => document.getElementById(id);

function request(method, url, body, prepare) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open(method, url);
    xhr.setRequestHeader("Accept", "text/html");
    xhr.responseType = "document";
    xhr.onload = () => resolve(xhr);
    xhr.onerror = xhr.onabort = reject;
    prepare?.(xhr);
    xhr.send(body);
  });
}

async function upload(form) {
  const [bar, status, button] = [byId("sent"), byId("sending"), form.querySelector("button")];
  const file = byId("bundle").files[0];
  if (!bar.hidden) return;
  if (file.size > form.dataset.limit) {
    status.textContent = `${file.name} is larger than this server takes. Its operator can raise --max-upload.`;
    return;
  }
  bar.hidden = false;
  bar.value = 0;
  button.setAttribute("aria-disabled", "true");
  status.textContent = `Sending ${file.name}…`;
  try {
    const xhr = await request("POST", form.action, new FormData(form), (xhr) => {
      xhr.upload.onprogress = (event) => { bar.value = event.loaded / event.total; };
      xhr.upload.onload = () => {
        bar.removeAttribute("value");
        status.textContent = "Sent. Verifying and auditing…";
      };
    });
    const main = xhr.response?.querySelector("main");
    if (xhr.responseURL !== form.action) {
      location.assign(xhr.responseURL);
    } else if (main) {
      document.title = xhr.response.title;
      document.querySelector("main").replaceWith(main);
      enhanceUpload();
      main.focus();
    }
    status.textContent = main ? "" : `The server refused the upload with status ${xhr.status}.`;
  } catch {
    status.textContent = "The upload broke off. Check the connection, and send it again: a bundle is never stored twice.";
  }
  bar.hidden = true;
  button.removeAttribute("aria-disabled");
}

function enhanceUpload() {
  const form = byId("upload");
  if (!form) return;
  byId("droppable").hidden = false;
  form.onsubmit = (event) => {
    event.preventDefault();
    upload(form);
  };
  // The whole page takes the drop, since a near miss would make the browser leave for the file.
  document.ondragover = (event) => {
    event.preventDefault();
    form.classList.add("over");
  };
  document.ondragleave = () => form.classList.remove("over");
  document.ondrop = (event) => {
    event.preventDefault();
    form.classList.remove("over");
    if (!byId("sent").hidden) return;
    if (event.dataTransfer.files.length !== 1) {
      byId("sending").textContent = "Drop one file at a time.";
      return;
    }
    byId("bundle").files = event.dataTransfer.files;
    upload(form);
  };
}

// watch takes each event as a sign to fetch the page again. It replaces only the parts that changed,
// so that focus stays and a screen reader hears only what is new.
function watch(url) {
  const events = new EventSource(url);
  let stale = true;
  for (const name of ["status", "error"]) events.addEventListener(name, () => { stale = true; });
  byId("refresh").hidden = true;
  const tick = async () => {
    if (stale && !document.hidden) {
      stale = false;
      const fresh = await request("GET", location.pathname).then((xhr) => xhr.response, () => null);
      const run = fresh?.getElementById("run");
      byId("lost").hidden = Boolean(run);
      if (run) {
        document.title = fresh.title;
        for (const part of document.querySelectorAll("[data-live]")) {
          const next = fresh.getElementById(part.id);
          if (next.innerHTML === part.innerHTML) continue;
          if (part.contains(document.activeElement)) byId("main").focus();
          part.replaceChildren(...next.childNodes);
        }
        if (!run.dataset.events) return events.close();
      }
      stale ||= !run || events.readyState === EventSource.CLOSED;
    }
    setTimeout(tick, 1000);
  };
  tick();
}

// Each form starts one run, so a page that the Back button brings out of memory needs a new form.
addEventListener("pageshow", (event) => {
  if (event.persisted && document.querySelector("input[name=form]")) location.reload();
});
enhanceUpload();
if (byId("run")?.dataset.events) watch(byId("run").dataset.events);
