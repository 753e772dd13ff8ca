// The dialog in which two people pass an invitation and its reply, and so connect their browsers.

import { $, openDialog } from "./dom.js";
import { decode, Peer } from "./local/peer.js";

// `on` has open(peer) and close(reason). The result opens the dialog.
export function setUpInvitations({ local }, on) {
  const dialog = $("#invitation"), outgoing = $("#outgoing"), incoming = $("#incoming");
  const say = (text) => ($("[role=status]", dialog).textContent = text);
  const attempt = (act) => () => act().catch(({ message }) => say(message));
  let peer = null;

  function drop() {
    const old = peer;
    peer = null;
    old?.close();
  }

  function connect(isHost) {
    drop();
    let opened = false;
    const made = (peer = new Peer(local, isHost, {
      open() {
        opened = true;
        dialog.close();
        on.open(made);
      },
      close: (reason) => (opened ? on.close(reason) : peer === made && say(reason)),
    }));
    return made;
  }

  function show(step) {
    dialog.dataset.step = step;
    outgoing.value = incoming.value = "";
    say("");
    if (!dialog.open) openDialog(dialog);
  }

  async function join(text) {
    const invitation = decode(text, local.engine), guest = connect(false);
    show("reply");
    await guest.accept(invitation);
    outgoing.value = await guest.describe();
  }

  // Joining tells the inviter this machine's address, so a link alone does not do it.
  function offerToJoin() {
    if (!location.hash.startsWith("#join=")) return;
    const link = location.hash;
    history.replaceState(null, "", location.pathname + location.search);
    $("#join").onclick = attempt(() => join(link));
    show("join");
  }

  incoming.oninput = attempt(async () => {
    const pasted = decode(incoming.value, local.engine);
    if (pasted.sdp === decode(outgoing.value, local.engine).sdp) return say("That is your own invitation.");
    if (pasted.type === "offer") return join(incoming.value);
    say("Connecting");
    await peer.accept(pasted).catch(() => say("That reply cannot be used. Close this, and make a new invitation."));
  });
  $("#copy").onclick = async () => {
    outgoing.select();
    // A page with no HTTPS has only the older way.
    const copied = await navigator.clipboard?.writeText(outgoing.value).then(() => true, () => false);
    say(copied || document.execCommand("copy") ? "Copied." : "Copy the selected text.");
  };
  $("#same-network").hidden = Boolean(local.stun);
  dialog.onclose = () => dialog.open || peer?.isOpen || drop();
  addEventListener("hashchange", offerToJoin);
  offerToJoin();

  return attempt(async () => {
    show("invite");
    outgoing.value = `${location.href.split("#")[0]}#join=${await connect(true).describe()}`;
  });
}
