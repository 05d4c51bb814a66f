"""Serves the review page to this machine alone. Images go by number, so no path is ever asked."""

import secrets
from typing import Any

import flask
import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from tutelage.data.corrections import Correction, as_records
from tutelage.errors import UserError
from tutelage.export.heat import heat_of, word_heat
from tutelage.export.limits import Limits
from tutelage.images.heat_picture import with_heat
from tutelage.images.samples import picture_of
from tutelage.images.square import to_square
from tutelage.images.thumbnails import encoded, picture
from tutelage.pages.commands import quoted
from tutelage.pages.review_data import MOST_CHARACTERS
from tutelage.pages.templating import render
from tutelage.pipeline.open_model import open_model
from tutelage.pipeline.reviewing import Reviewing

HOST = "127.0.0.1"
SIDES = {"small": 200, "large": 1000, "full": None}
MOST_BYTES = 100_000_000


class Change(BaseModel):
    """With no label and no drop, it takes an answer back."""

    content: str = Field(pattern="^[0-9a-f]{32}$")
    path: str = ""
    label: str | None = None
    drop: bool = False


def make_app(reviewing: Reviewing, token: str) -> flask.Flask:
    app, run = flask.Flask(__name__, static_folder=None), reviewing.run
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=MOST_BYTES)
    has_model = reviewing.is_a_run and run.is_finished and run.onnx.exists()
    command = ["distill", str(reviewing.scores), "--corrections", str(run.answers)]
    command = ["distill", "--from", str(run.path.absolute())] if has_model else command

    @app.url_value_preprocessor
    def require_token(_: str | None, values: dict[str, Any] | None) -> None:
        # A request that matched no route has no values, and Flask refuses it.
        if values and not secrets.compare_digest(values.pop("token").encode(), token.encode()):
            flask.abort(404)

    @app.after_request
    def keep_private(response: flask.Response) -> flask.Response:
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["X-Content-Type-Options"] = "nosniff"
        is_image = response.mimetype == "image/jpeg"
        response.headers["Cache-Control"] = "private, max-age=600" if is_image else "no-store"
        return response

    @app.errorhandler(UserError)
    @app.errorhandler(ValidationError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.get("/<token>/")
    @app.get("/<token>/review.html")
    def page() -> str:
        more = {"answers": as_records(reviewing.answers()), "file": str(run.answers)}
        review = {**reviewing.review, **more, "command": quoted(command), "has_model": has_model}
        return render(
            "review.html", review=review, served=True, is_text=reviewing.review["is_text"]
        )

    @app.get("/<token>/<any('report.html', 'student.onnx', 'student.json'):name>")
    def linked(name: str) -> flask.Response:
        return flask.send_file((run.path / name).absolute()) if has_model else flask.abort(404)

    @app.get("/<token>/images/<int:item>/<any(small, large, full):size>")
    def image(item: int, size: str) -> flask.Response:
        if item >= len(reviewing.review["items"]) or reviewing.review["is_text"]:
            flask.abort(404)
        data = encoded(reviewing.image(item, SIDES[size]), SIDES[size], "JPEG")
        return flask.Response(data, mimetype="image/jpeg")

    @app.post("/<token>/answers")
    def answers() -> dict[str, str]:
        changes = TypeAdapter(list[Change]).validate_python(flask.request.get_json())
        reviewing.record(
            {
                bytes.fromhex(it.content): Correction(it.path, it.label or "", it.drop)
                if it.drop or it.label is not None
                else None
                for it in changes
            }
        )
        return {}

    @app.post("/<token>/photo")
    def photo() -> dict[str, Any]:
        model = open_model(run)[0] if has_model else flask.abort(404)
        if model.is_text:
            text = flask.request.get_data(as_text=True)
            logits, scores = model.outputs(np.array([text], object))
            shown: dict[str, Any] = {"words": word_heat(model, text[:MOST_CHARACTERS])}
        else:
            whole = picture_of(flask.request.get_data(), model.decoding)
            logits, scores = model.outputs((square := to_square(whole, model.side))[None])
            heated = with_heat(whole, heat_of(model, square))
            shown = {"picture": picture(whole, 640), "heat": picture(heated, 640)}
        chances = model.task.chances(logits)[0]
        tags = [model.classes[at] for at in model.task.chosen(chances[None])[0]]
        return {
            "guesses": [[model.classes[at], float(chances[at])] for at in (-chances).argsort()[:3]],
            "tags": tags if model.is_multi_label else None,
            "reason": Limits.advised(model).reason(chances.max(), scores[0]),
            **shown,
        }

    return app
