// Decides a round from what the reward reader sees in each chunk's last frame.

export class Referee {
  // `result` has the `winner`, or null for a draw, `how` the round ended, and the `frame` that decided it.
  result = null;
  #last = { frame: 0, health: [1, 1] };
  #hurtSince = null;

  constructor({ rate, referee }) {
    this.rate = rate;
    this.roundFrames = referee?.round_frames ?? Infinity;
  }

  // `standing` is a frame header's, and may be the same as the last.
  see(standing) {
    if (this.result || !standing || standing.frame === this.#last.frame) return;
    const last = this.#last, { frame, health } = standing, isFull = health.every((share) => share === 1);
    const hasEnded = ({ health, time_up }) => time_up || Math.min(...health) <= 0;
    // An engine goes on to the next round by itself. Damage that showed for a second was no glitch.
    if (isFull && this.#hurtSince !== null && frame - this.#hurtSince > this.rate) this.#decide(last.health, frame);
    // One frame may be drawn or read wrongly, so it takes two.
    else if (frame >= this.roundFrames || (hasEnded(last) && hasEnded(standing))) this.#decide(health, frame);
    this.#hurtSince = isFull ? null : (this.#hurtSince ?? frame);
    this.#last = standing;
  }

  #decide([one, two], frame) {
    const how = Math.min(one, two) <= 0 ? "K.O." : Number.isFinite(this.roundFrames) ? "Time" : "Round over";
    this.result = { winner: one === two ? null : Number(two > one), how, frame };
  }
}
