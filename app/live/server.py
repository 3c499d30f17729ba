"""Serves the live page to this computer alone, and lets no other page reach the bench."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from codedlight.app.live.session import Session
from codedlight.app.spelling import for_commands
from codedlight.errors import FORESEEN, InputError, message_of

T = TypeVar("T")
_STATIC = {file.name: file for file in (files("codedlight.app.live") / "static").iterdir()}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLL_S = 0.5
_LARGEST_ORDER = 8192  # bytes


def _application(session: Session, port: int, secret: str) -> web.Application:
    hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
    maker = ThreadPoolExecutor(1, "runs")  # pictures and reports take turns, and leave the other cores to the bench

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        """Host defeats a name that is rebound to this computer, Origin another page, and the secret all the rest."""
        host = request.headers.get("Host")
        own = f"http://{host}"
        origin = request.headers.get("Origin", own if request.method == "GET" else None)
        given = request.match_info.get("secret", "").encode(errors="replace")
        if host not in hosts or origin != own or not secrets.compare_digest(given, secret.encode()):
            return web.Response(status=403, text="Open the address that `codedlight live` printed.", headers=_HEADERS)
        response = await handler(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    async def page(request: web.Request) -> web.Response:
        name = request.match_info["name"] or "live.html"
        if name not in _STATIC:
            raise web.HTTPNotFound
        content_type = _TYPES[name.rpartition(".")[2]]
        return web.Response(body=_STATIC[name].read_bytes(), content_type=content_type, charset="utf-8")

    async def news(request: web.Request) -> web.Response:
        """The page asks when it is ready for more, so one that stalls costs nothing."""
        return web.json_response(
            await asyncio.to_thread(session.board.since, int(request.match_info["version"]), _POLL_S)
        )

    async def order(request: web.Request) -> web.Response:
        """The answer gives the board's version, so that the page can tell older news from the order's effect."""
        try:
            session.ask(await request.json())
        except ValueError as error:
            return web.Response(status=400, text=str(error))
        return web.Response(status=204, headers={"Board-Version": str(session.board.since()["version"])})

    async def runs(request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(session.runs.listing))

    async def made(make: Callable[[str], T], request: web.Request) -> T:
        try:
            return await asyncio.wrap_future(maker.submit(make, request.match_info["run"]))
        except FORESEEN as error:
            raise web.HTTPConflict(text=for_commands(message_of(error)), headers=_HEADERS) from error

    async def picture(request: web.Request) -> web.Response:
        return web.Response(text=await made(session.runs.picture, request))

    async def report(request: web.Request) -> web.Response:
        content = await made(session.runs.report, request)
        policy = {"Content-Security-Policy": _REPORT_POLICY}
        return web.Response(body=content, content_type="text/html", charset="utf-8", headers=policy)

    async def stop_making(application: web.Application) -> None:
        maker.shutdown(wait=False, cancel_futures=True)  # so that the devices are made safe without delay

    application = web.Application(middlewares=[guard], client_max_size=_LARGEST_ORDER)
    application.router.add_get(r"/{secret}/news/{version:[0-9]{1,18}}", news)
    application.router.add_post("/{secret}/order", order)
    application.router.add_get("/{secret}/runs", runs)
    application.router.add_get("/{secret}/runs/{run:[^/]+}/picture", picture)
    application.router.add_get("/{secret}/runs/{run:[^/]+}/report", report)
    application.on_cleanup.append(stop_making)
    application.router.add_get("/{secret}/{name:[a-z.]*}", page)
    return application


@contextmanager
def serving(session: Session, port: int = 0) -> Iterator[str]:
    """Serve from another thread, and yield the page's address. Port 0 is any that is free."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be opened ({error.strerror})", "choose another, or leave it out"
        ) from error
    port, secret = listener.getsockname()[1], secrets.token_urlsafe(24)
    ended = threading.Event()
    with listener, ThreadPoolExecutor(1, "server") as thread:
        served = thread.submit(asyncio.run, _serve(_application(session, port, secret), listener, ended))
        try:
            yield f"http://127.0.0.1:{port}/{secret}/"
        finally:
            ended.set()
            served.result()


async def _serve(application: web.Application, listener: socket.socket, ended: threading.Event) -> None:
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=_POLL_S)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.to_thread(ended.wait)
    finally:
        await runner.cleanup()
