// The engine in the browser, as models/backends/onnx_runtime.py. A state is never changed, so it is its own snapshot.

import { fetchBytes, readTensors } from "./files.js";
import { CHUNK_FRAMES, KEYS, PLAYERS, toKeys } from "./keys.js";
import { chunkNoise } from "./random.js";
import { Runtime } from "./runtime.js";

const TIMINGS = 15;

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

export class Engine {
  // How many chunks it has drawn.
  drawn = 0;
  avoidsGpu = false;
  #begun = {};
  #timings = [];
  #noise = {};
  #gpu = null;

  // `progress` is told the share that has been fetched.
  static async load(cast, progress = () => {}) {
    const { engine: folder, runtimes: { wasm }, bytes } = cast.local;
    let fetched = 0;
    const count = (more) => progress((fetched += more) / bytes), get = (name) => fetchBytes(`${folder}/${name}`, count);
    const [runtime, begin, chunk, identities, policy, opponent, reader] = await Promise.all([
      fetchBytes(wasm.binary, count).then((binary) => Runtime.open("wasm", wasm.script, binary)),
      get("begin.onnx.gz.bin"),
      get("chunk.onnx.gz.bin"),
      get("identities.safetensors").then(readTensors),
      get("policy.safetensors").then(readTensors),
      cast.has_opponent && get("opponent.onnx"),
      cast.referee && get("reader.safetensors").then(readTensors),
    ]);
    // The weights that both graphs have are fetched once.
    for (const [place, source, length] of cast.local.copies) begin.set(chunk.subarray(source, source + length), place);
    const [frameShape] = await runtime.load("begin", begin);
    const loadChunkGraph = (into) => into.load("chunk", chunk);
    const [noiseShape] = await loadChunkGraph(runtime);
    const memoryShape = opponent && (await runtime.load("opponent", opponent))[2];
    const parts = { cast, runtime, identities, policy, reader, frameShape, noiseShape, memoryShape, loadChunkGraph };
    return Object.assign(new Engine(), parts);
  }

  // Milliseconds that a chunk is expected to take.
  get cost() {
    return median(this.#timings) ?? 0;
  }

  get runsOn() {
    return this.#gpu && !this.avoidsGpu ? "WebGPU" : "WebAssembly";
  }

  useGpu(runtime, cost) {
    this.#gpu = runtime;
    this.#timings = [cost];
  }

  // A state has the latest frame, as RGB bytes. Each round of a match begins from the same one.
  async begin(start, seed = 0) {
    if (this.#begun.start === start) return { ...this.#begun.state, seed };
    const { local, starts, names } = this.cast, frame = await fetchBytes(`${local.engine}/starts/${start}.gz.bin`);
    const tokens = starts[start].players.map((identity) => this.identities[names[identity]]);
    const tensors = await this.runtime.run("begin", [
      { type: "uint8", dims: this.frameShape, data: frame },
      { type: "float32", dims: [1, 2, ...tokens[0].dims], data: Float32Array.from(tokens.flatMap((t) => [...t.data])) },
    ]);
    this.#begun = { start, state: { seed, chunk: 1, frame, tensors } };
    return this.#begun.state;
  }

  // Eight rows -> { frames, after }.
  async draw(state, rows) {
    const began = performance.now(), gpu = this.avoidsGpu ? null : this.#gpu;
    try {
      const drawing = await this.drawOn(gpu ?? this.runtime, state, rows);
      this.#timings = [...this.#timings, performance.now() - began].slice(-TIMINGS);
      this.drawn++;
      return drawing;
    } catch (error) {
      if (!gpu) throw error;
      // A browser may take its GPU away at any time.
      gpu.close();
      this.#gpu = null;
      return this.draw(state, rows);
    }
  }

  async drawOn(runtime, { seed, chunk, tensors }, rows) {
    // Rollback draws a chunk several times.
    if (this.#noise.seed !== seed || this.#noise.chunk !== chunk) {
      this.#noise = { seed, chunk, data: chunkNoise(seed, chunk, this.noiseShape) };
    }
    const keys = Uint8Array.from(rows.flat().flatMap(toKeys));
    const [{ data }, ...next] = await runtime.run("chunk", [
      { type: "float32", dims: this.noiseShape, data: this.#noise.data },
      { type: "bool", dims: [1, CHUNK_FRAMES, PLAYERS.length, KEYS.length], data: keys },
      ...tensors,
    ]);
    const size = data.length / CHUNK_FRAMES, frames = rows.map((_, at) => data.subarray(at * size, (at + 1) * size));
    return { frames, after: { seed, chunk: chunk + 1, frame: frames.at(-1), tensors: next } };
  }

  picture(frame) {
    const [, height, width] = this.frameShape, picture = new ImageData(width, height), { data } = picture;
    for (let from = 0, to = 0; from < frame.length; ) {
      data[to++] = frame[from++];
      data[to++] = frame[from++];
      data[to++] = frame[from++];
      data[to++] = 255;
    }
    return picture;
  }
}
