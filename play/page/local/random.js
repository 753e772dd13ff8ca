// NumPy's `default_rng`, bit for bit, so that a match draws the same noise here as in Python.

const { fround, imul } = Math;
const MULTIPLIER = 0x2360ed051fc65da44385df649fccf645n;

// NumPy's SeedSequence, for up to four 32-bit numbers. Gives PCG64's two 128-bit seeds.
function spread(seeds) {
  const fold = (word) => (word ^ (word >>> 16)) >>> 0;
  const hasher = (constant, factor) => (word) => fold(imul(word ^ constant, (constant = imul(constant, factor))));
  const inward = hasher(0x43b0d7e5, 0x931e8875), outward = hasher(0x8b51f9dd, 0x58f38ded);
  const pool = [0, 1, 2, 3].map((index) => inward(seeds[index] ?? 0));
  for (const from of pool.keys()) {
    for (const to of pool.keys()) {
      if (from !== to) pool[to] = fold(imul(0xca01f9dd, pool[to]) - imul(0x4973f715, inward(pool[from])));
    }
  }
  return [0, 1].map(() => {
    const [a, b, c, d] = pool.map((word) => BigInt(outward(word)));
    return (b << 96n) | (a << 64n) | (d << 32n) | c;
  });
}

// Marsaglia and Tsang's ziggurat of 256 layers, each of the same area. The lowest has the tail, from TAIL on.
const TAIL = 3.6541528853610088, AREA = 0.004928673233974658, SCALE = 2 ** 23;
const density = (x) => Math.exp(-0.5 * x * x);
const edges = Array(256).fill(0).with(255, TAIL);
for (let layer = 254; layer > 0; layer--) {
  edges[layer] = Math.sqrt(-2 * Math.log(AREA / edges[layer + 1] + density(edges[layer + 1])));
}
const outer = edges.with(0, AREA / density(TAIL));
const WIDTHS = Float32Array.from(outer, (x) => x / SCALE), HEIGHTS = Float32Array.from(edges, density);
const INSIDE = outer.map((x, layer) => Math.round((edges.at(layer - 1) / x) * SCALE));

export class Random {
  #state;
  #increment;
  #spare = null;

  constructor(...seeds) {
    const [state, sequence] = spread(seeds);
    this.#increment = (sequence << 1n) | 1n;
    this.#state = this.#increment + state;
    this.#next64();
  }

  // As `random()`: from 0 up to 1.
  uniform() {
    return Number(this.#next64() >> 11n) / 2 ** 53;
  }

  // As `random(dtype=float32)`.
  single() {
    return (this.#next32() >>> 8) / 2 ** 24;
  }

  // As `standard_normal(dtype=float32)`.
  normal() {
    for (;;) {
      const bits = this.#next32(), layer = bits & 255, size = bits >>> 9;
      const x = fround(size * WIDTHS[layer]) * (bits & 256 ? -1 : 1);
      if (size < INSIDE[layer]) return x;
      if (layer === 0) return this.#tail() * (size & 256 ? -1 : 1);
      const rise = fround(fround(HEIGHTS[layer - 1] - HEIGHTS[layer]) * this.single());
      if (fround(rise + HEIGHTS[layer]) < density(x)) return x;
    }
  }

  #tail() {
    for (;;) {
      const x = fround(fround(-1 / TAIL) * fround(Math.log1p(-this.single())));
      if (-2 * fround(Math.log1p(-this.single())) > fround(x * x)) return fround(fround(TAIL) + x);
    }
  }

  #next32() {
    const spare = this.#spare;
    this.#spare = null;
    if (spare !== null) return spare;
    const bits = this.#next64();
    this.#spare = Number(bits >> 32n);
    return Number(BigInt.asUintN(32, bits));
  }

  #next64() {
    const state = (this.#state = BigInt.asUintN(128, this.#state * MULTIPLIER + this.#increment));
    const bits = BigInt.asUintN(64, (state >> 64n) ^ state), turn = state >> 122n;
    return BigInt.asUintN(64, (bits >> turn) | (bits << (64n - turn)));
  }
}

// As models/noise.py. The first axis of `shape` is the sampler's steps.
export function chunkNoise(seed, chunk, shape) {
  const noise = new Float32Array(shape.reduce((count, length) => count * length)), each = noise.length / shape[0];
  for (let step = 0; step < shape[0]; step++) {
    const random = new Random(seed, chunk, step);
    for (let index = step * each; index < (step + 1) * each; index++) noise[index] = random.normal();
  }
  return noise;
}
