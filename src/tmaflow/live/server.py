"""The read-only web server of the live page. It runs beside the feed, in a thread of its own."""

import asyncio
import ipaddress
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from tmaflow.airport.geojson import Feature
from tmaflow.live.addresses import Address, bound
from tmaflow.live.watcher import Watcher
from tmaflow.views import live_page
from tmaflow.views.backdrop import backdrop

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' data: blob:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_FRESH_S = 0.5  # browsers share a state for this long
_RESTS = 4  # so that however many ask, the feed has four fifths of the time
_MOST_CONNECTIONS = 200

Handler = Callable[[Request], Awaitable[Response]]


def listen(address: Address) -> socket.socket:
    """Take the port, before any slow work is done."""
    listener = bound(address, socket.SOCK_STREAM, "--http", reuse=True)
    listener.listen()
    return listener


@contextmanager
def serving(
    watcher: Watcher, listener: socket.socket, host: str, own_map: Sequence[Feature] = ()
) -> Iterator[str]:
    """Serve the page of a `watcher`, with the user's `own_map`, and yield its URL."""
    bound_host, port = listener.getsockname()[:2]
    names = {"localhost", host.lower()}
    if not ipaddress.ip_address(bound_host).is_loopback:
        names.add(socket.gethostname().lower())
    config = uvicorn.Config(
        _Site(watcher, names, own_map).app,
        log_config=None,
        log_level="critical",
        lifespan="off",
        ws="none",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        shown = "localhost" if ipaddress.ip_address(bound_host).is_unspecified else host
        yield f"http://{Address(shown, port)}/"
    finally:
        server.should_exit = True
        thread.join(3)


class _Site:
    def __init__(self, watcher: Watcher, names: set[str], own_map: Sequence[Feature]) -> None:
        self._watcher, self._names, self._html = watcher, names, live_page()
        model = watcher.model
        chart = backdrop(model.airport, model.radius_m, model.runways, own_map=own_map)
        self._chart_json = bytes(JSONResponse(chart).body)
        self._turn = asyncio.Lock()
        self._rested_s = self._stale_s = 0.0
        self._state_json = b""
        handlers = {
            "/": self._page,
            "/chart": self._chart,
            "/state": self._state,
            "/flight": self._flight,
        }
        self.app = Starlette(routes=[Route(at, self._guarded(h)) for at, h in handlers.items()])

    def _guarded(self, handler: Handler) -> Handler:
        async def respond(request: Request) -> Response:
            if not self._is_ours(request.headers.get("host", "")):
                return PlainTextResponse("Open this page by the address that was printed.", 400)
            response = await handler(request)
            response.headers.update(_HEADERS)
            return response

        return respond

    def _is_ours(self, header: str) -> bool:
        """A foreign site can point a name of its own at this port, but never a bare address."""
        host = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
        with suppress(ValueError):
            return ipaddress.ip_address(host) is not None
        return host.lower() in self._names

    async def _ask(self, question: Callable[..., Any], *arguments: str) -> Any:
        """Put a question to the watcher, after a rest in proportion to the work of the last."""

        def timed() -> Any:
            began_s = time.thread_time()
            answer = question(*arguments)
            self._rested_s = time.monotonic() + min(_RESTS * (time.thread_time() - began_s), 1.0)
            return answer

        await asyncio.sleep(self._rested_s - time.monotonic())
        return await run_in_threadpool(timed)

    async def _page(self, _: Request) -> Response:
        return HTMLResponse(self._html)

    async def _chart(self, _: Request) -> Response:
        return Response(self._chart_json, media_type="application/json")

    async def _state(self, _: Request) -> Response:
        async with self._turn:
            if time.monotonic() > self._stale_s:
                self._state_json = bytes(JSONResponse(await self._ask(self._watcher.state)).body)
                self._stale_s = time.monotonic() + _FRESH_S
        return Response(self._state_json, media_type="application/json")

    async def _flight(self, request: Request) -> Response:
        async with self._turn:
            ways = await self._ask(self._watcher.flight, request.query_params.get("id", ""))
        return JSONResponse(ways) if ways else PlainTextResponse("No such flight.", 404)
