"""Usage: websocket_peer.py connect URL CACERT | serve [CERT KEY]

Plays each scene on a connection of its own, to a peer that echoes. websocket_peer.js does the same.
"""

import asyncio
import ssl
import sys
from collections.abc import Awaitable, Callable

from peers import HOST, noise
from websockets import client, server
from websockets.exceptions import ConnectionClosed
from websockets.legacy.protocol import WebSocketCommonProtocol as Socket
from websockets.typing import Subprotocol

LIMIT = 1 << 20
CONTINUATION, TEXT = 0, 1
ECHO, OTHER = Subprotocol("echo"), Subprotocol("other")


async def messages(socket: Socket) -> int:
    """Each scene returns the close code that must come."""
    for size in (0, 1, 125, 126, 65535, 65536, LIMIT):
        both: list[str | bytes] = [noise(size), "x" * (size % 4) + "😀" * (size // 4)]
        for message in both:
            await socket.send(message)
            assert await socket.recv() == message, size
    for index, byte in enumerate("aé€😀".encode()):
        await socket.write_frame(False, CONTINUATION if index else TEXT, bytes([byte]))
    await (await socket.ping(b"p" * 125))
    await socket.write_frame(True, CONTINUATION, b"")
    assert await socket.recv() == "aé€😀"
    await socket.pong(b"unasked")
    await socket.send([noise(70000), b"", noise(3)])
    assert await socket.recv() == noise(70000) + noise(3)
    await socket.close(1000)
    return 1000


async def own_code(socket: Socket) -> int:
    await socket.close(4321, "é")
    return 4321


async def bad_text(socket: Socket) -> int:
    await socket.write_frame(True, TEXT, b"cut short \xe2\x82")
    return 1007


async def too_large(socket: Socket) -> int:
    try:
        await socket.send(bytes(LIMIT + 1))
    except ConnectionClosed:
        pass  # The frame's head is enough for the refusal.
    return 1009


async def ask_to_close(socket: Socket) -> int:
    await socket.send("close")
    return 4001


SCENES = [messages, own_code, bad_text, too_large]


async def play(scene: Callable[[Socket], Awaitable[int]], socket: Socket) -> None:
    assert socket.subprotocol == "echo", socket.subprotocol
    code = await scene(socket)
    await socket.wait_closed()
    assert socket.close_code == code, (scene.__name__, socket.close_code)


async def connect(url: str, authority: str) -> None:
    tls = ssl.create_default_context(cafile=authority) if url.startswith("wss") else None
    for scene in SCENES:
        await play(scene, await client.connect(url, ssl=tls, subprotocols=[OTHER, ECHO]))


async def serve(*identity: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER) if identity else None
    if tls:
        tls.load_cert_chain(identity[0], identity[1])
    sockets: asyncio.Queue[Socket] = asyncio.Queue()

    async def accept(socket: Socket) -> None:
        sockets.put_nowait(socket)
        await socket.wait_closed()

    async with server.serve(accept, HOST, 0, ssl=tls, subprotocols=[ECHO]) as listener:
        (bound,) = listener.sockets
        print(f"listening on {HOST}:{bound.getsockname()[1]}", flush=True)
        for scene in [*SCENES, ask_to_close]:
            await play(scene, await sockets.get())


if __name__ == "__main__":
    role, *words = sys.argv[1:]
    asyncio.run(connect(*words) if role == "connect" else serve(*words))
    print("done")
