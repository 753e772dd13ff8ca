// Plays rows through a NeuralScreen on a clock that is not real, with an engine whose frames are only names.
// A frame's name is the chunks before it, the rows that it was drawn with, and its place among them.

async ({ rows, frameCost, chunks, computer }) => {
  const { NeuralScreen } = await import("./local/rollback.js");
  const rate = 25, timers = [], shown = [];
  let now = 0, draws = 0, done = false, failure;
  const until = (time) => new Promise((wake) => timers.push({ time, wake }));
  const engine = {
    cost: (frameCost * 1000) / rate,
    async draw({ past }, keys) {
      draws++;
      await until(now + this.cost);
      const frames = keys.map((_, index) => ({ past, keys, index }));
      return { frames, after: { past: [...past, ...keys], frame: frames.at(-1) } };
    },
  };
  // It holds the number of the chunk that follows the frame that it is shown.
  const seeing = async (frame) => Array(8).fill(frame ? frame.past.length / 8 + 1 : 0);
  const computers = [null, computer ? seeing : null];
  const screen = new NeuralScreen(engine, { past: [] }, { rate, chunks, computers, now: () => now });
  (async () => {
    let due = 0;
    for (const [tick, row] of rows.entries()) {
      const next = await screen.advance(row.map((chord, player) => ({ chord, events: [2 * tick + player] })));
      shown.push({ ...next, time: (now * rate) / 1000 });
      await until((due = Math.max(due + screen.pace, now)));
    }
  })().catch((error) => (failure = error)).finally(() => (done = true));
  while (!done) {
    for (let turn = 0; turn < 50; turn++) await null;
    timers.sort((a, b) => a.time - b.time);
    if (!timers.length && !done) throw Error("The screen waits for nothing.");
    now = timers[0]?.time;
    timers.shift()?.wake();
  }
  if (failure) throw failure;
  return { shown, draws, mode: screen.mode };
}
