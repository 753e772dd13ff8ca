// A match: rounds from one start, each after a countdown, until a player has won two. The link's host plays each
// round. With no reward reader there is one round, which lasts until the game or a person ends it.

import { Referee } from "./referee.js";

export const ROUNDS_TO_WIN = 2;
// In milliseconds.
export const TIMES = { count: 600, fight: 400, result: 2200 };

export class Match {
  wins = [0, 0];
  round = 0;
  paused = false;
  // What the host calls each round, for saving it.
  played = [];
  #ended = false;
  #scene = ["counting"];
  #referee;
  #frame = 0;
  #hostResults = [];
  #wake = () => {};

  // `request` is for `link.begin`. With a `peer` in it, `number` is the same on both sides. `on` has
  // show(state, title, hint), notice(text) and name(player).
  constructor(cast, link, request, on, number = 0) {
    Object.assign(this, { cast, link, request, on, number });
  }

  // Gives the winner, if there is one. A match that is ended first never resolves.
  async play() {
    const { cast, link, request, on } = this;
    while (Math.max(...this.wins) < ROUNDS_TO_WIN) {
      const name = Math.min(...this.wins) === ROUNDS_TO_WIN - 1 ? "Final round" : `Round ${this.round + 1}`;
      [this.round, this.#referee, this.#frame] = [this.round + 1, new Referee(cast), 0];
      for (const count of ["3", "2", "1"]) await this.#call(TIMES.count, "counting", count, cast.referee ? name : "");
      await this.#call(TIMES.fight, "counting", "Fight!");
      link.begin({ ...request, ...(request.peer && { round: `${this.number}.${this.round}` }) });
      this.#show("playing");
      const { winner, how, frame } = await this.#until(() => this.#result);
      link.end();
      if (!how) return null;
      this.#share({ winner, how, frame });
      if (winner !== null) this.wins[winner]++;
      await this.#call(TIMES.result, "decided", how, winner === null ? "A draw" : `${on.name(winner)} takes the round`);
    }
    return this.wins.indexOf(ROUNDS_TO_WIN);
  }

  see({ match, standing, over }) {
    if (this.played.at(-1) !== match) this.played.push(match);
    this.#referee.see(standing);
    if (over) this.#referee.result = {};
    this.#frame = standing?.frame ?? 0;
    this.#wake();
  }

  hearResult({ number, round, winner, how, frame }) {
    if (![0, 1, null].includes(winner) || typeof how !== "string") throw Error("this is no result");
    if (number === this.number) this.#hostResults[round] = { winner, how, frame };
    this.#wake();
  }

  pause(paused) {
    this.paused = paused;
    if (this.#scene[0] === "playing") this.link.pause(paused);
    this.#show(...this.#scene);
    this.#wake();
  }

  end() {
    this.#ended = true;
    this.link.end();
  }

  // A guest takes the host's result, once it has seen as much of the round.
  get #result() {
    if (this.request.peer?.isHost !== false) return this.#referee.result;
    const result = this.#hostResults[this.round];
    return result?.frame <= this.#frame && result;
  }

  #share(result) {
    const { peer } = this.request;
    if (peer?.isHost) peer.send({ type: "result", number: this.number, round: this.round, ...result });
    else if (result.winner !== this.#referee.result?.winner) {
      this.on.notice("Your browser drew this round differently. The result is the inviter's.");
    }
  }

  #show(...scene) {
    this.#scene = scene;
    this.on.show(...(this.paused ? ["paused"] : scene));
  }

  async #call(milliseconds, ...scene) {
    this.#show(...scene);
    await new Promise((wake) => setTimeout(wake, milliseconds));
    await this.#until(() => true);
  }

  async #until(find) {
    while (this.#ended || this.paused || !find()) await new Promise((wake) => (this.#wake = wake));
    return find();
  }
}
