"""A load balancer in front of the test's server, which mistreats connections as it is told."""

import asyncio
import contextlib
import copy
import json
import ssl
import struct
import subprocess
import threading
from dataclasses import dataclass

from sender import ERROR, frame


@dataclass
class Mishap:
    """What befalls one connection. With nothing set, it is passed on faithfully."""

    answer: bytes = b""  # in the server's place
    up: float = float("inf")  # it is cut after so many bytes to the server...
    down: float = float("inf")  # ...or from it
    lost: bytes = b""  # it is cut in place of the answer that starts so
    frames: float = float("inf")  # the server's frame after so many is replaced by...
    error: str = ""  # ...an ERROR with this code, or else by a cut...
    hangs: bool = False  # ...or by silence


NO_BACKEND = Mishap(answer=b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 11\r\n\r\nno backend\n")


def refusal(status, code):
    body = json.dumps({"error": {"code": code, "message": "not now"}})
    return Mishap(answer=f"HTTP/1.1 {status} No\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


class Balancer:
    """It ends TLS with a certificate of the server's CA. `view` is the server as seen through it."""

    def __init__(self, server):
        self.server, self.connections = server, set()
        self.drops = 0  # so many connections are closed before their handshake
        self.for_senders, self.for_requests = [], []  # each connection takes the next mishap of its kind
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.make_certificate())
        self.loop = asyncio.new_event_loop()
        self.listener = self.loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0))
        self.view = copy.copy(server)
        self.view.url = f"https://127.0.0.1:{self.listener.sockets[0].getsockname()[1]}"
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def make_certificate(self):
        ca = self.server.data / "tls/ca.pem"
        command = "openssl req -x509 -newkey ed25519 -noenc -keyout - -subj /CN=balancer".split()
        made = subprocess.run([*command, "-CA", ca, "-CAkey", ca.with_suffix(".key")], check=True, capture_output=True)
        path = self.server.scratch / "balancer.pem"
        path.write_bytes(made.stdout + ca.read_bytes())
        return path

    def cut_all(self):
        async def cut():
            for connection in self.connections:
                connection.cancel()
            await asyncio.gather(*self.connections, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(cut(), self.loop).result()

    def close(self):
        self.loop.call_soon_threadsafe(self.listener.close)
        self.cut_all()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    def is_spent(self):
        return not (self.drops or self.for_senders or self.for_requests)

    async def serve(self, reader, writer):
        self.connections.add(asyncio.current_task())
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(writer):
            if self.drops:
                self.drops -= 1
            else:
                await writer.start_tls(self.tls)
                await self.forward(reader, writer)
        self.connections.discard(asyncio.current_task())

    async def forward(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        is_upgrade = b"/v1/ingest" in head
        mishaps = self.for_senders if is_upgrade else self.for_requests
        mishap = mishaps.pop(0) if mishaps else Mishap()
        if mishap.answer:
            for piece in mishap.answer[:-5], mishap.answer[-5:]:
                writer.write(piece)
                await asyncio.sleep(0.01)
            return
        answers, requests = await asyncio.open_connection("127.0.0.1", self.server.port, ssl=self.server.tls)
        requests.write(head)
        if is_upgrade:
            back = pass_frames(answers, writer, mishap)
        else:
            back = pass_bytes(answers, writer, mishap.down, mishap.lost)
        both = [asyncio.create_task(each) for each in (pass_bytes(reader, requests, mishap.up), back)]
        try:
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        finally:
            requests.close()
            for task in both:
                task.cancel()
            await asyncio.gather(*both, return_exceptions=True)


async def pass_bytes(reader, writer, limit, lost=b""):
    while limit and (data := await reader.read(min(limit, 1 << 16))) and not (lost and data.startswith(lost)):
        limit -= len(data)
        writer.write(data)
        await writer.drain()


async def pass_frames(reader, writer, mishap):
    writer.write(await reader.readuntil(b"\r\n\r\n"))
    count = 0
    while (header := await reader.readexactly(60)) and (count := count + 1) <= mishap.frames:
        writer.write(header + await reader.readexactly(struct.unpack_from("<I", header, 12)[0]))
    if mishap.error:
        writer.write(frame(ERROR, payload=json.dumps({"code": mishap.error, "message": "not now"}).encode()))
    if mishap.error or mishap.hangs:
        await asyncio.Future()  # it leaves the hanging up to the sender
