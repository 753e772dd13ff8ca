// A WebRTC connection to one other browser. The two people carry its offer and answer themselves, as an invitation and
// a reply, so no server is needed.

const VERSION = 1;
// A STUN server that has not answered by then is done without, and a connection that has not come back is lost.
const GATHERING_MS = 4000, RECOVERY_MS = 8000;
const CONNECTING_MS = 30_000, RETRY_MS = 3000;
const LEFT = "The other player has left.", LOST = "The connection to the other player was lost.";
const NO_ROUTE = "The two browsers could not reach each other. Try a new invitation, on the same network if you can.";

// Chat programs leave these characters alone, though they may break a line.
const encode = (content) => btoa(JSON.stringify(content)).replace(/\+/g, "-").replace(/\//g, "_").replace(/=/g, "");

// Takes an invitation's link or a reply, and gives its `type`, "offer" or "answer", and its `sdp`.
export function decode(text, engine) {
  let content;
  try {
    content = JSON.parse(atob(text.replace(/\s/g, "").split("#join=").at(-1).replace(/-/g, "+").replace(/_/g, "/")));
  } catch {}
  if (typeof content?.sdp !== "string") throw Error("That is not a whole invitation or reply. Copy all of it again.");
  if (content.version !== VERSION || content.engine !== engine) {
    throw Error("That is from another engine or version of this game. Both of you should reload the same page.");
  }
  return content;
}

export class Peer {
  // Handlers of the other side's messages, by type. One that throws ends the connection.
  on = {};
  isOpen = false;
  #connection;
  #channels;
  #timer;
  #retries;

  // `isHost` is true for the inviter, who is 1P and whose results count. `events` has open() and close(reason).
  constructor({ engine, stun }, isHost, events) {
    if (!window.RTCPeerConnection) throw Error("This browser has WebRTC turned off.");
    Object.assign(this, { engine, isHost, events });
    const connection = (this.#connection = new RTCPeerConnection({ iceServers: stun ? [{ urls: stun }] : [] }));
    this.#channels = {
      reliable: connection.createDataChannel("reliable", { negotiated: true, id: 0 }),
      lossy: connection.createDataChannel("lossy", { negotiated: true, id: 1, ordered: false, maxRetransmits: 0 }),
    };
    for (const channel of Object.values(this.#channels)) {
      channel.onmessage = ({ data }) => this.#receive(data);
      channel.onclose = () => this.close(this.isOpen ? LEFT : NO_ROUTE);
    }
    this.#channels.reliable.onopen = () => {
      clearTimeout(this.#timer);
      clearInterval(this.#retries);
      this.isOpen = true;
      events.open();
    };
    connection.onconnectionstatechange = () => {
      if (!this.isOpen) return;
      clearTimeout(this.#timer);
      if (connection.connectionState !== "connected") this.#timer = setTimeout(() => this.close(LOST), RECOVERY_MS);
    };
    addEventListener("pagehide", () => this.close(LOST));
  }

  // The host's invitation, or the guest's reply once it has accepted one.
  async describe() {
    const connection = this.#connection, gathered = new Promise((done) => {
      connection.onicecandidate = ({ candidate }) => candidate || done();
      connection.oniceconnectionstatechange = () => connection.iceConnectionState === "failed" && done();
      if (connection.getConfiguration().iceServers.length) setTimeout(done, GATHERING_MS);
    });
    await connection.setLocalDescription();
    await gathered;
    const { type, sdp } = connection.localDescription;
    if (!sdp.includes("a=candidate")) throw Error("This browser offers no network address for WebRTC.");
    return encode({ version: VERSION, engine: this.engine, type, sdp });
  }

  async accept({ type, sdp }) {
    const connection = this.#connection;
    if (this.isHost) {
      await connection.setRemoteDescription({ type, sdp });
      this.#timer = setTimeout(() => this.isOpen || this.close(NO_ROUTE), CONNECTING_MS);
      return;
    }
    // A reply may take minutes to reach the host, and browsers expect seconds. So the host is the one to begin the
    // handshake, and the guest is told its addresses again and again, or Firefox would give up for good.
    const patient = sdp.replace("a=setup:actpass", "a=setup:active").replace(/a=end-of-candidates\s+/, "");
    await connection.setRemoteDescription({ type, sdp: patient });
    this.#retries = setInterval(() => sdp.match(/candidate:.*/g)?.forEach(
      (candidate) => connection.addIceCandidate({ candidate, sdpMLineIndex: 0 }).catch(() => {}),
    ), RETRY_MS);
  }

  send(message, channel = "reliable") {
    if (this.#channels[channel].readyState === "open") this.#channels[channel].send(JSON.stringify(message));
  }

  close(reason) {
    if (this.#connection.signalingState === "closed") return;
    clearTimeout(this.#timer);
    clearInterval(this.#retries);
    this.#connection.close();
    this.isOpen = false;
    this.events.close(reason);
  }

  #receive(data) {
    try {
      const message = JSON.parse(data);
      if (Object.hasOwn(this.on, message.type)) this.on[message.type]?.(message);
    } catch {
      this.close("The other browser sent something that is no part of this game.");
    }
  }
}
