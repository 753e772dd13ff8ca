// The page's end of a worker that runs onnxruntime-web, on WebAssembly or on WebGPU.

import { scriptAddress } from "./files.js";

export class Runtime {
  #worker;
  // The worker answers in order.
  #asked = [];
  #problem = null;

  // `provider` is "wasm" or "webgpu", and `binary` is the WebAssembly that goes with `script`.
  static async open(provider, script, binary) {
    const runtime = new Runtime(await scriptAddress("local/worker.js"));
    await runtime.#ask("open", await scriptAddress(script), binary, provider);
    return runtime;
  }

  constructor(worker) {
    this.#worker = new Worker(worker, { type: "module" });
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

  load(name, graph) {
    return this.#ask("load", name, graph);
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
