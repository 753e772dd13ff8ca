// Moves an engine to WebGPU only if that proves right and faster. A small engine is thousands of tiny operations,
// which a CPU often does sooner.

import { median } from "./engine.js";
import { fetchBytes } from "./files.js";
import { Runtime } from "./runtime.js";

const MOST_LEVELS = 2, TIMED_CHUNKS = 5;

// Gives the GPU's milliseconds a chunk, or throws with the reason not to use it.
export async function timeIfRight(engine, gpu, state, rows) {
  const expected = await engine.drawOn(engine.runtime, state, rows), timings = [];
  // A fault in the state that it hands on shows only in the chunk after.
  const frames = [...expected.frames, ...(await engine.drawOn(engine.runtime, expected.after, rows)).frames];
  const first = await engine.drawOn(gpu, state, rows), second = await engine.drawOn(gpu, first.after, rows);
  const differs = (frame, at) => frame.some((level, index) => Math.abs(level - frames[at][index]) > MOST_LEVELS);
  if ([...first.frames, ...second.frames].some(differs)) throw Error("it draws other pictures than WebAssembly does");
  while (timings.length < TIMED_CHUNKS) {
    const began = performance.now();
    await engine.drawOn(gpu, state, rows);
    timings.push(performance.now() - began);
  }
  return median(timings);
}

// `insist` takes a GPU that is slower, or emulated. Throws with the reason if the engine stays where it is.
export async function moveToGpu(engine, state, rows, insist) {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter || (adapter.info?.isFallbackAdapter && !insist)) throw Error("this browser offers no GPU");
  const { script, binary } = engine.cast.local.runtimes.webgpu;
  const gpu = await Runtime.open("webgpu", script, await fetchBytes(binary));
  try {
    await engine.loadChunkGraph(gpu);
    const cost = await timeIfRight(engine, gpu, state, rows);
    if (cost > engine.cost && !insist) throw Error("it is slower than WebAssembly");
    engine.useGpu(gpu, cost);
  } catch (error) {
    gpu.close();
    throw error;
  }
}
