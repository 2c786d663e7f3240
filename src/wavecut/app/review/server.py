"""The review's HTTP server. It answers only its own page, on loopback."""

import json
import logging
import socket
import uuid
from pathlib import Path
from typing import TypedDict

import flask
import waitress
from waitress.server import BaseWSGIServer

from wavecut.app.batch.photos import MARKER
from wavecut.app.review.session import NoSuchPhotoError, Session
from wavecut.app.review.views import Picture
from wavecut.core.atomic import replacing

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
#: Python would ask Windows' registry, which may call a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_LONGEST_REQUEST = 2**28
#: More than the six connections of a browser, so that thumbnails never hold up an edit.
_THREADS = 8


class _Address(TypedDict):
    """A browser keeps unsent edits by port, and under the folder's id. So a folder keeps both."""

    id: str
    port: int


def create_app(session: Session, folder_id: str) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=_LONGEST_REQUEST)
    files = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
    photo = f"/folders/{folder_id}/photos/<key>"

    @app.before_request
    def refuse_other_origins() -> None:
        request = flask.request
        own = request.origin in (None, f"http://{request.host}")
        if not own or request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            flask.abort(403)

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    @app.get("/static/<name>")
    def page(name: str = "index.html") -> flask.Response:
        path = files.get(name) or flask.abort(404)
        return flask.Response(path.read_bytes(), mimetype=_TYPES[path.suffix])

    @app.get("/folder")
    def folder() -> dict[str, object]:
        return {"id": folder_id, "photos": session.photos(), "names": session.names()}

    @app.get(photo)
    def open_photo(key: str) -> dict[str, object]:
        return session.open(key)

    @app.post(f"{photo}/edits")
    def add_edits(key: str) -> dict[str, object]:
        return session.add_edits(key, flask.request.get_json())

    @app.get(f"{photo}/thumbnail")
    def thumbnail(key: str) -> flask.Response:
        return _response(session.thumbnail(key))

    @app.get(f"{photo}/picture/<int:top>,<int:left>,<int:bottom>,<int:right>")
    def picture(key: str, **box: int) -> flask.Response:
        view = session.view(key)
        return _response(view.picture(view.window(**box)))

    @app.get(f"{photo}/parts/<int:top>,<int:left>,<int:bottom>,<int:right>")
    def parts(key: str, **box: int) -> dict[str, object]:
        view = session.view(key)
        return view.parts(view.window(**box))

    app.register_error_handler(NoSuchPhotoError, lambda error: ({"error": str(error)}, 404))
    app.register_error_handler(ValueError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(OSError, lambda error: ({"error": str(error)}, 500))
    return app


def _response(picture: Picture) -> flask.Response:
    return flask.Response(picture.data, mimetype=picture.mimetype)


def create_server(session: Session, port: int) -> BaseWSGIServer:
    """A server that is listening, on the folder's own port if `port` is 0; `run` serves until stopped."""
    path = session.folder.root / MARKER / "review.json"
    address = _Address(id=uuid.uuid4().hex, port=0)
    if path.exists():
        address = json.loads(path.read_bytes())
    try:
        listener = socket.create_server((HOST, port or address["port"]))
    except OSError:
        if port:
            raise
        logging.getLogger(__name__).warning(
            f"port {address['port']} is in use, so the page has a new address: edits that the "
            f"old page could not save wait there for a review with --port {address['port']}"
        )
        listener = socket.create_server((HOST, 0))
    with replacing(path, durable=True) as unfinished:
        unfinished.write_text(json.dumps(address | {"port": listener.getsockname()[1]}))
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    app = create_app(session, address["id"])
    return waitress.create_server(app, sockets=[listener], threads=_THREADS)
