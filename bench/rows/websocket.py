"""WebSocket: what an echo and an idle connection cost, and a broadcast."""

from ..harness.counts import traffic_counts
from ..harness.load import each, idle_bytes, server_cpu
from ..harness.model import FLOOR, OKLO, Row
from ..harness.requests import Traffic, frame
from ..harness.servers import Server, oklo
from .budgets import budget

SHORT = frame("twenty bytes of text")
ASCII = frame('{"sensor": 17, "reading": 20.5} ' * 32)
BINARY = frame(bytes(range(256)) * 64)
MIXED = frame("Hello, Привет γειά 你好 नमस्ते 🙂🌍 " * 256)  # 64 bytes each.
CHAT = Traffic(SHORT, websocket="/ws/chat", connections=10_000, is_broadcast=True)

BROADCASTERS: dict[str, Server] = {
    OKLO: oklo,
    FLOOR: lambda context, port: [context.program("floor-broadcast"), port],
    "libwebsockets": lambda context, port: [context.program("libwebsockets-broadcast"), port],
}


def echo(name: str, title: str, message: bytes, target: int, allowed: int) -> Row:
    traffic = Traffic(message, websocket="/ws/echo", connections=1)
    return budget(f"websocket-{name}", f"Server instructions, echo of {title}", "instr.", target,
                  {OKLO: lambda context: traffic_counts(context, oklo, traffic).instructions},
                  allowed)


ROWS = [
    echo("short", "20 bytes", SHORT, 700, 890),
    echo("ascii", "1 KiB of ASCII text", ASCII, 950, 1190),
    echo("binary", "16 KiB, binary", BINARY, 3400, 3400),
    echo("mixed", "16 KiB of text in mixed scripts", MIXED, 30_000, 30_000),
    budget("websocket-idle", "Resident memory per idle WebSocket", "B", 160,
           {OKLO: idle_bytes(oklo, 10_000, Traffic(SHORT, websocket="/ws/echo"))}, allowed=165),
    Row("broadcast", "Server CPU per subscriber, 20 bytes to 10,000 WebSockets", "ns",
        each(BROADCASTERS, lambda server: server_cpu(server, CHAT, unit=1e-9)),
        lead={FLOOR: 1 / 1.05, "libwebsockets": 2}),
]
