// Stands in for the server in an exported folder: it takes the page's messages, and plays the match in this browser.

import { Engine } from "./engine.js";
import { moveToGpu } from "./gpu.js";
import { CHUNK_FRAMES, toCsv } from "./keys.js";
import { PLAIN_ABOVE } from "./rollback.js";
import { Session, sleep } from "./session.js";

// A browser compiles WebAssembly well only once it has run for a while, and is several times slower until then.
const WARM_UP_CHUNKS = 30;
// Both players walk and strike, so that the trial of a GPU draws more than a still picture.
const TRIAL_ROWS = Array(CHUNK_FRAMES).fill([0b00011000, 0b10000010]);
const KEPT_ROUNDS = 32;

export class LocalHost {
  isOpen = false;
  #engine = null;
  #session = null;
  #kept = [];

  // `on` is as for a `ServerHost`, and its start() gives the start that is likely to be played first.
  constructor(cast, on) {
    this.on = on;
    this.#load(cast).catch((error) => on.close(`The engine cannot run: ${error.message}`));
  }

  get runsOn() {
    return this.#engine?.runsOn;
  }

  send(message) {
    if (message.type === "begin" || message.type === "end") this.#session?.end();
    if (message.type === "begin") this.#play(new Session(this.#engine, message));
    if (message.type === "pause") this.#session?.pause(message.paused);
    if (message.type === "key") this.#session?.latches[message.player].push(message.key, message.down, message.number);
  }

  // Drawing a video is left to `wantofight generate`, which needs the start's number.
  async save(round) {
    const session = this.#kept.find(({ id }) => id === round);
    if (!session) return { problem: "The page no longer has that match." };
    const content = new Blob([toCsv(session.trace)], { type: "text/csv" });
    return { content, name: `keys-start-${session.request.start}.csv` };
  }

  async #play(session) {
    this.#session = session;
    if (!session.request.demo) this.#kept = [...this.#kept, session].slice(-KEPT_ROUNDS);
    // WebAssembly rounds alike on every machine, and GPUs do not.
    this.#engine.avoidsGpu = Boolean(session.request.peer);
    try {
      await session.run(this.on.frame);
    } catch (error) {
      if (!session.over) this.on.error(error.message);
      session.end();
    }
  }

  async #load(cast) {
    if (!window.WebAssembly) throw Error("this browser has WebAssembly turned off.");
    // Other files go on arriving after one has failed, and must not write over the reason.
    let loading = true;
    const progress = (share) => loading && this.on.close(`Loading the engine: ${Math.floor(100 * share)}%`);
    const engine = await Engine.load(cast, progress).finally(() => (loading = false));
    let state = await engine.begin(this.on.start());
    this.#engine = engine;
    this.isOpen = true;
    await this.on.open();
    while (engine.drawn < WARM_UP_CHUNKS) {
      if (this.#session?.over === false) await sleep(250);
      else state = (await engine.draw(state, TRIAL_ROWS)).after;
    }
    const asked = new URLSearchParams(location.search).get("runtime");
    if (asked ? asked !== "webgpu" : (engine.cost * cast.rate) / 1000 <= PLAIN_ABOVE) return;
    await moveToGpu(engine, state, TRIAL_ROWS, Boolean(asked)).catch(({ message }) => {
      if (asked) this.on.notice(`WebGPU is not used: ${message}.`);
    });
  }
}
