"""The web side of the review: loopback only, and only for its own page."""

from typing import Any

import flask
import waitress

from wavecut.app.review.session import Session, StaleEditorError

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(desk: Session) -> flask.Flask:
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
    def photos() -> Any:
        return {"edition": desk.edition, "photos": desk.photos()}

    @app.get("/photos/<int:index>")
    def open_photo(index: int) -> Any:
        if flask.request.args.get("edition", desk.edition) != desk.edition:
            raise StaleEditorError
        return desk.open(index)

    @app.put("/photos/<int:index>")
    def save_photo(index: int) -> Any:
        edit = flask.request.get_json()
        if not isinstance(edit, dict):
            flask.abort(400)
        desk.save(
            index,
            edit.get("token", ""),
            edit.get("owners"),
            edit.get("names"),
            edit.get("checked") is not False,
        )
        return {}

    stale = "another tab has opened this photo, or the server was restarted: reload the page"
    app.register_error_handler(StaleEditorError, lambda _: ({"error": stale}, 409))
    app.register_error_handler(IndexError, lambda _: ({"error": "there is no such photo"}, 404))
    app.register_error_handler(ValueError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(OSError, lambda error: ({"error": str(error)}, 500))
    return app


def create_server(desk: Session, port: int) -> Any:
    """A server that is listening, on any free port if `port` is 0; `run` serves until stopped."""
    return waitress.create_server(create_app(desk), host=HOST, port=port)
