// A browser runs no module in a page that was opened as a file, so this is the one plain script.

if (location.protocol === "file:") {
  document.querySelector("#banner span").textContent =
    "This page needs a web server. Run `python -m http.server --bind 127.0.0.1` in its folder, and open that link.";
}
