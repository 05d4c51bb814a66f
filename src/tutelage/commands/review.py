"""review: the review page, served on this machine with every image."""

import logging
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from werkzeug.serving import BaseWSGIServer, make_server

from tutelage._runtime.files import require_writable
from tutelage._runtime.progress import say
from tutelage.errors import UserError
from tutelage.pipeline.review_server import HOST, make_app
from tutelage.pipeline.reviewing import Reviewing
from tutelage.runs.folder import Run


def review(run: Run | str | Path, *, port: int = 0, browser: bool = True) -> None:
    """Serve a run folder or a scores file until Ctrl-C. Answers go into corrections.json there."""
    server, address = open_server(run.path if isinstance(run, Run) else Path(run), port)
    print(f"Review: {address}", flush=True)
    say("Each answer is saved at once. Stop with Ctrl-C.")
    if browser:  # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()


def open_server(place: Path, port: int = 0) -> tuple[BaseWSGIServer, str]:
    reviewing, token = Reviewing(place), secrets.token_urlsafe(24)
    require_writable(reviewing.run.answers)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Its lines would hold the token.
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"--port {port} cannot be used ({error}); leave it out") from None
    with listener:
        app = make_app(reviewing, token)
        server = make_server(HOST, port, app, threaded=True, fd=listener.fileno())
        return server, f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
