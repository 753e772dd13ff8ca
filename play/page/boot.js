// Starts main.js, or says why it cannot. It is a plain script in old syntax, which a browser runs whatever the host
// labels it, and also in a page that was opened as a file.

(function () {
  const say = (text) => {
    const line = document.createElement("span");
    line.textContent = text;
    document.querySelector("#banner").textContent = "";
    document.querySelector("#banner").append(line);
  };

  async function get(address) {
    const name = address.split("/").pop(), response = await fetch(address).catch(() => {
      throw Error(origin === "null" ? "the frame that holds it needs allow-same-origin" : `${name} is out of reach`);
    });
    if (!response.ok) throw Error(`${name} could not be fetched: the host answered ${response.status}`);
    return response;
  }

  // A browser refuses a module that is not labelled as JavaScript, so each is copied under the right label.
  const copies = {}, IMPORT = /(from |import\()"(\.\.?\/[^"]+\.js)"/g;
  const relabelled = (address) => copies[address] || (copies[address] = copy(address));

  async function copy(address) {
    const source = await (await get(address)).text(), imports = {};
    await Promise.all(Array.from(source.matchAll(IMPORT), async ([, , path]) => {
      imports[path] = await relabelled(new URL(path, address).href);
    }));
    const linked = source.replace(IMPORT, (_, keyword, path) => `${keyword}"${imports[path]}"`);
    const placed = linked.replace(/import\.meta\.url/g, JSON.stringify(address));
    return URL.createObjectURL(new Blob([placed], { type: "text/javascript" }));
  }

  async function start() {
    if (location.protocol === "file:") {
      throw Error("it needs a web server. Run `python -m http.server --bind 127.0.0.1` in its folder, and open that");
    }
    if (!Array.prototype.with || !window.DecompressionStream) throw Error("this browser is too old. Update it");
    say("Connecting");
    if (getComputedStyle(document.body).display !== "grid") {
      const sheet = await new CSSStyleSheet().replace(await (await get("style.css")).text());
      document.adoptedStyleSheets = [sheet];
    }
    const main = new URL("main.js", location.href).href;
    try {
      await import(main);
    } catch (error) {
      // This also finds a file that is missing, which the browser's own error does not name.
      const copied = await relabelled(main);
      if (/javascript/.test((await get(main)).headers.get("Content-Type"))) throw error;
      window.relabelled = relabelled;
      await import(copied);
    }
  }

  start().catch((error) => say(`The game cannot start: ${error.message}.`));
})();
