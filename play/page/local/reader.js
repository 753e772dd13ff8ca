// The reward reader of agents/reward_reader.py: each player's health, and whether time is up, from a frame's RGB bytes.

const PIXEL_SCALE = 64;

// Each label has a network of its own. Label 0 is the clock's, and the next two are the players'.
function layer(inputs, { data, dims: [, rows, columns] }, bias, label) {
  return Array.from({ length: columns }, (_, column) => inputs.reduce(
    (sum, input, row) => sum + input * data[(label * rows + row) * columns + column],
    bias.data[label * columns + column],
  ));
}

export function readStanding(weights, frame, width) {
  const { rows, columns, mean, levels } = weights, count = rows.dims[1];
  const [clock, ...players] = [0, 1, 2].map((label) => {
    const pixels = new Float32Array(3 * count).map((_, at) => {
      const pixel = label * count + Math.floor(at / 3), place = rows.data[pixel] * width + columns.data[pixel];
      return (frame[3 * place + (at % 3)] - mean.data[3 * pixel + (at % 3)]) / PIXEL_SCALE;
    });
    const hidden = layer(pixels, weights.hidden, weights.hidden_bias, label).map((x) => Math.max(x, 0));
    const scores = layer(hidden, weights.head, weights.head_bias, label);
    return scores.indexOf(Math.max(...scores));
  });
  const health = players.map((level) => levels.data[level]);
  return { health, time_up: clock === 1 && Math.min(...health) > 0 };
}
