// Fetches the exported folder's files. Some hosts compress nothing, so the large ones are gzipped beforehand.

const address = (path) => new URL(`../${path}`, import.meta.url);
// boot.js has `relabelled` if the host does not label scripts as such.
export const scriptAddress = async (path) => window.relabelled?.(address(path).href) ?? address(path).href;

// `count` is told of each piece's bytes as they arrive.
export async function fetchBytes(path, count = () => {}) {
  try {
    const response = await fetch(address(path));
    if (!response.ok) throw Error(`the host answered ${response.status}`);
    let stream = response.body.pipeThrough(new TransformStream({
      transform(piece, onward) {
        count(piece.length);
        onward.enqueue(piece);
      },
    }));
    if (path.endsWith(".gz.bin")) stream = stream.pipeThrough(new DecompressionStream("gzip"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
  } catch (error) {
    throw Error(`${path} could not be fetched: ${error.message}`);
  }
}

// The float32 tensors of a safetensors file, by name.
export function readTensors({ buffer }) {
  const body = 8 + new DataView(buffer).getUint32(0, true);
  const table = Object.entries(JSON.parse(new TextDecoder().decode(buffer.slice(8, body))));
  return Object.fromEntries(table.filter(([, { dtype }]) => dtype === "F32").map(
    ([name, { shape, data_offsets: [first, end] }]) => [
      name,
      { type: "float32", dims: shape, data: new Float32Array(buffer.slice(body + first, body + end)) },
    ],
  ));
}
