"""A local page for correcting an output folder. Its server answers only that page, on loopback."""

import flask
import waitress
from waitress.server import BaseWSGIServer

from wavecut.app.review.session import Session, StaleEditorError

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(session: Session) -> flask.Flask:
    app = flask.Flask(__name__)
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=1 << 24)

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
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/photos")
    def photos() -> dict[str, object]:
        return {"edition": session.edition, "photos": session.photos()}

    @app.get("/photos/<int:index>")
    def open_photo(index: int) -> dict[str, object]:
        if flask.request.args.get("edition", session.edition) != session.edition:
            raise StaleEditorError
        return session.open(index)

    @app.put("/photos/<int:index>")
    def save_photo(index: int) -> dict[str, object]:
        edit = flask.request.get_json()
        if not isinstance(edit, dict):
            flask.abort(400)
        token, checked = edit.get("token", ""), edit.get("checked") is not False
        notice = session.save(index, token, edit.get("owners"), edit.get("names"), checked)
        return {"notice": notice}

    stale = "another tab has opened this photo, or the server was restarted: reload the page"
    app.register_error_handler(StaleEditorError, lambda _: ({"error": stale}, 409))
    app.register_error_handler(IndexError, lambda _: ({"error": "there is no such photo"}, 404))
    app.register_error_handler(ValueError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(OSError, lambda error: ({"error": str(error)}, 500))
    return app


def create_server(session: Session, port: int) -> BaseWSGIServer:
    """A server that is listening, on any free port if `port` is 0; `run` serves until stopped."""
    return waitress.create_server(create_app(session), host=HOST, port=port)
