// The page's end of a worker that runs onnxruntime-web, on WebAssembly or on WebGPU.

import { scriptAddress } from "./files.js";

export class Runtime {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  // The worker answers in order.
  #asked = [];
  #problem = null;

  // `provider` is "wasm" or "webgpu", and `binary` is the WebAssembly that goes with `script`.
  static async open(provider, script, binary) {
    const runtime = new Runtime();
    await runtime.#ask("open", scriptAddress(script), binary, provider);
    return runtime;
  }

  constructor() {
    this.#worker.onmessage = ({ data: { result, problem } }) => {
      const { resolve, reject } = this.#asked.shift();
      if (problem === undefined) resolve(result);
      else reject(Error(problem));
    };
    this.#worker.onerror = (event) => {
      event.preventDefault();
      this.close(event.message || "local/worker.js could not be run");
    };
  }

  load(name, graph, options = {}) {
    return this.#ask("load", name, graph, options);
  }

  run(name, tensors) {
    return this.#ask("run", name, tensors);
  }

  close(problem = "the worker has been closed") {
    this.#problem = problem;
    this.#worker.onmessage = null;
    this.#worker.terminate();
    for (const { reject } of this.#asked.splice(0)) reject(Error(problem));
  }

  async #ask(...message) {
    if (this.#problem) throw Error(this.#problem);
    this.#worker.postMessage(message);
    return new Promise((resolve, reject) => this.#asked.push({ resolve, reject }));
  }
}
