// Runs ONNX graphs off the page's thread. It keeps no match's state, so any worker can draw any chunk.

let ort, provider, queue = Promise.resolve();
const sessions = {};

const methods = {
  async open(script, binary, name) {
    ort = await import(script);
    // Threads need headers that a static host may not send.
    Object.assign(ort.env.wasm, { wasmBinary: binary, numThreads: 1 });
    ort.env.logLevel = "error";
    provider = name;
  },

  // Gives the shapes of the graph's inputs.
  async load(name, graph, options) {
    const settings = { executionProviders: [provider], logSeverityLevel: 3, ...options };
    sessions[name] = await ort.InferenceSession.create(graph, settings);
    return sessions[name].inputMetadata.map(({ shape }) => shape);
  },

  // Tensors go in and out in the graph's order, each as { type, dims, data }.
  async run(name, tensors) {
    const session = sessions[name], { inputNames, outputNames } = session;
    const inputs = tensors.map(({ type, data, dims }, at) => [inputNames[at], new ort.Tensor(type, data, dims)]);
    const outputs = await session.run(Object.fromEntries(inputs));
    return outputNames.map((output) => outputs[output]).map(({ type, dims, data }) => ({ type, dims, data }));
  },
};

onmessage = ({ data: [method, ...given] }) => {
  queue = queue.then(() => methods[method](...given)).then(
    (result) => postMessage({ result }),
    (error) => postMessage({ problem: String(error.message ?? error) }),
  );
};
