"""One page's WebSocket: checks what it sends, runs its match, and never queues frames for it."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect, status
from pydantic import ValidationError

from ..episodes.errors import WanToFightError
from .environments import Environment
from .protocol import MESSAGE, MESSAGE_BYTES, Begin, Beside, End, KeyEvent, Pause, Seen
from .session import Session, Trace

MESSAGES_A_SECOND = 300
_BEGIN_COST = 30
"""Opening a match is work, so it counts as this many messages."""
UNSEEN_FRAMES = 16
"""While the page is this many frames behind, only the newest waits for it."""


class Connection:
    def __init__(self, socket: WebSocket, environment: Environment, keep: Callable[[Trace], None]) -> None:
        self._socket, self._environment, self._keep = socket, environment, keep
        self._session: Session | None = None
        self._playing: asyncio.Task[None] | None = None
        self._newest: bytes | None = None
        self._unseen, self._changed = 0, asyncio.Event()
        self._allowance, self._counted_at = float(MESSAGES_A_SECOND), time.monotonic()

    async def serve(self) -> None:
        sender = asyncio.create_task(self._send_frames())
        try:
            refusal = await self._receive()
        finally:
            sender.cancel()
            await self._end_match()
        if refusal is not None:
            with suppress(WebSocketDisconnect):
                await self._socket.close(status.WS_1008_POLICY_VIOLATION, refusal)

    async def _receive(self) -> str | None:
        """Until the page leaves, or sends something wrong, in which case the result says what."""
        while (received := await self._socket.receive())["type"] == "websocket.receive":
            text = received.get("text")
            if text is None or len(text) > MESSAGE_BYTES:
                return f"A message is text of at most {MESSAGE_BYTES} bytes."
            try:
                message = MESSAGE.validate_json(text)
            except ValidationError:
                return "That message is malformed."
            if not self._spend(_BEGIN_COST if isinstance(message, Begin) else 1):
                return "Too many messages."
            match message:
                case Begin():
                    await self._end_match()
                    self._session = Session(self._environment, message)
                    if not message.demo:
                        self._keep(self._session.trace)
                    self._playing = asyncio.create_task(self._play(self._session))
                case End():
                    await self._end_match()
                case Beside() if self._session is not None:
                    self._session.add_real_game()
                case Seen():
                    self._unseen = max(self._unseen - 1, 0)
                    self._changed.set()
                case KeyEvent() if self._session is not None:
                    self._session.latch.push(message.player, message.key, message.down, message.number)
                case Pause() if self._session is not None:
                    self._session.pause(message.paused)
        return None

    def _spend(self, cost: int) -> bool:
        now = time.monotonic()
        self._allowance = min(self._allowance + (now - self._counted_at) * MESSAGES_A_SECOND, MESSAGES_A_SECOND) - cost
        self._counted_at = now
        return self._allowance >= 0

    async def _play(self, session: Session) -> None:
        try:
            await session.run(self._show)
        except Exception as error:
            if not isinstance(error, WanToFightError | OSError):
                logging.getLogger("uvicorn.error").exception("A match failed.")
            with suppress(WebSocketDisconnect):
                await self._socket.send_json({"error": str(error) or repr(error)})

    async def _end_match(self) -> None:
        if self._playing is not None:
            self._playing.cancel()
            await asyncio.wait([self._playing])
        self._newest = None

    def _show(self, frame: bytes) -> None:
        self._newest = frame
        self._changed.set()

    async def _send_frames(self) -> None:
        with suppress(WebSocketDisconnect):
            while await self._changed.wait():
                self._changed.clear()
                if self._newest is not None and self._unseen < UNSEEN_FRAMES:
                    frame, self._newest = self._newest, None
                    self._unseen += 1
                    await self._socket.send_bytes(frame)
