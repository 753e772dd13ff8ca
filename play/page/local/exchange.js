// Trades one round's keys with the other browser. A packet repeats every change that has not been acknowledged, so
// none has to be asked for again.

// The clock is bent by this share for each frame that one side is ahead, and by no more than MOST_BEND.
const BEND = 0.02, MOST_BEND = 0.1, SMOOTHING = 0.1;
const RESEND_MS = 100;

const isCount = (number) => Number.isSafeInteger(number) && number >= 0;

export class KeyExchange {
  #acknowledged = 0;
  // The frames by which this side is ahead. Each sees the other late, and the two views' difference cancels that.
  #ahead = 0;
  #timer = setInterval(() => this.send(), RESEND_MS);

  // `round` tells this round's packets from those of another.
  constructor(peer, screen, round) {
    Object.assign(this, { peer, screen, round });
    peer.on.keys = (packet) => packet.round === round && this.#receive(packet);
  }

  // What the time between frames is to be multiplied by.
  get stretch() {
    return 1 + Math.min(Math.max(BEND * this.#ahead, -MOST_BEND), MOST_BEND);
  }

  send(channel = "lossy") {
    const { placed, remote, remoteFrame, shown } = this.screen, first = this.#acknowledged;
    const changes = placed[1 - remote].slice(1 + first).map(({ frame, chord }) => [frame, chord]);
    const counts = { first, received: placed[remote].length - 1, frame: shown, lead: shown - remoteFrame };
    this.peer.send({ type: "keys", round: this.round, changes, ...counts }, channel);
  }

  // The other side may still need these keys to see the round's end.
  close() {
    clearInterval(this.#timer);
    this.peer.on.keys = null;
    this.send("reliable");
  }

  #receive({ changes, first, received, frame, lead }) {
    const { placed, remote, remoteFrame, shown } = this.screen, known = placed[remote];
    const fresh = changes.slice(known.length - 1 - first).map(([frame, chord]) => ({ frame, chord }));
    const earliest = (at) => Math.max((fresh[at - 1] ?? known.at(-1)).frame + 1, remoteFrame);
    const isChange = ({ frame, chord }, at) => isCount(frame) && frame >= earliest(at) && chord === (chord & 255);
    const isWhole = [first, received, frame, Math.abs(lead)].every(isCount) && first < known.length;
    if (!isWhole || !fresh.every(isChange)) throw Error("these are not keys");
    this.#acknowledged = Math.max(this.#acknowledged, received);
    if (frame > remoteFrame) this.#ahead += SMOOTHING * ((shown - frame - lead) / 2 - this.#ahead);
    this.screen.receive(fresh, frame);
  }
}
