// The server as a match's host: its WebSocket, and the frames that come over it.

import { OUT_OF_REACH, request } from "./server.js";

const RETRY_MS = 1000;

export class ServerHost {
  #socket;
  #refusal;
  #decoding = Promise.resolve();

  // `on` has open(), close(reason), error(message), notice(text) and frame(header, pictures).
  constructor(on) {
    this.on = on;
    this.#connect();
  }

  get isOpen() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  send(message) {
    this.#socket.send(JSON.stringify(message));
  }

  // Gives a file's `content` and `name`, or a `problem`. `engine` is the path of the page that played the round.
  async save(round, engine) {
    this.on.notice("Drawing the video");
    return { ...(await request(new URL(`matches/${round}.zip`, location.origin + engine).href)), name: "match.zip" };
  }

  #connect() {
    this.#socket = new WebSocket(new URL("match", location.href.replace(/^http/, "ws")));
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onopen = () => this.on.open();
    this.#socket.onclose = async (event) => {
      this.on.close(event.reason || (this.#refusal ?? `${OUT_OF_REACH}. Trying again`));
      // A socket is not told why it was refused.
      const { problem, status } = await request("cast.json");
      this.#refusal = status && problem;
      setTimeout(() => this.#connect(), RETRY_MS);
    };
    this.#socket.onmessage = ({ data }) => {
      if (typeof data === "string") this.on.error(JSON.parse(data).error);
      else this.#decoding = this.#decoding.then(() => this.#receive(data)).catch(reportError);
    };
  }

  async #receive(data) {
    let end = 4 + new DataView(data).getUint32(0);
    const header = JSON.parse(new TextDecoder().decode(data.slice(4, end)));
    const files = header.sizes.map((size) => new Blob([data.slice(end, (end += size))]));
    const pictures = await Promise.all(files.map((file) => createImageBitmap(file)));
    this.on.frame(header, pictures);
    pictures.forEach((picture) => picture.close());
    if (this.isOpen) this.send({ type: "seen" });
  }
}
