// Plays two players' rows through two NeuralScreens and their KeyExchanges, as virtual_time.js plays one. Each packet
// takes `delay` frames' time or up to twice that, so that some overtake others, and the share `loss` never arrives.

async ({ rows, frameCost, delay, loss }) => {
  const [{ NeuralScreen }, { KeyExchange }, { Random }] = await Promise.all(
    ["rollback", "exchange", "random"].map((name) => import(`./local/${name}.js`)),
  );
  const rate = 25, frameMs = 1000 / rate, timers = [], random = new Random(0);
  let now = 0, playing = 2, failure;
  const until = (time) => new Promise((wake) => timers.push({ time, wake }));
  const engine = {
    cost: frameCost * frameMs,
    async draw({ past }, keys) {
      await until(now + this.cost);
      const after = { past: [...past, ...keys] };
      return { frames: keys.map(() => after.past), after };
    },
  };
  const peers = [0, 1].map((side) => ({
    on: {},
    send(packet) {
      if (random.uniform() < loss) return;
      until(now + delay * frameMs * (1 + random.uniform())).then(() => peers[1 - side].on.keys?.(packet));
    },
  }));
  const sides = peers.map((peer, side) => {
    const screen = new NeuralScreen(engine, { past: [] }, { rate, remote: 1 - side, now: () => now });
    const exchange = new KeyExchange(peer, screen, "1.1"), result = { confirmed: [], times: [] };
    (async () => {
      for (;;) await until(now + 100).then(() => exchange.send());
    })();
    (async () => {
      await until(side * 10 * frameMs);
      for (const row of rows) {
        const { confirmed } = await screen.advance(row.map((chord) => ({ chord, events: [] })));
        exchange.send();
        if (confirmed) result.confirmed.push(confirmed.frame);
        result.times.push(now / frameMs);
        await until(now + screen.pace * exchange.stretch);
      }
    })().catch((error) => (failure = error)).finally(() => playing--);
    return { exchange, result };
  });
  while (playing && now < 10 * rows.length * frameMs) {
    for (let turn = 0; turn < 50; turn++) await null;
    timers.sort((a, b) => a.time - b.time);
    now = timers[0].time;
    timers.shift().wake();
  }
  for (const { exchange } of sides) exchange.close();
  if (failure) throw failure;
  return sides.map(({ result }) => result);
}
