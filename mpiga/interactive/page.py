"""The web application. Every address needs the token; there are no cookies for another site to ride on."""

import functools
import io
import secrets
from collections.abc import Callable
from typing import Any

import flask
import numpy as np
from flask import request

from mpiga.core import tables
from mpiga.core.errors import InputError, RunError, explain, notices
from mpiga.core.spreadsheets import write_csv
from mpiga.core.streams import SAMPLING, keys_for
from mpiga.interactive.lineage import Lineage
from mpiga.interactive.pictures import as_picture
from mpiga.interactive.variation import AUTOMATIC, VariationChoices

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def make_app(lineage: Lineage, variation: VariationChoices, render: Callable[[Any], Any], token: str) -> flask.Flask:
    app, space = flask.Flask(__name__, static_folder=None), lineage.space
    choices = {"crossover": AUTOMATIC, "mutation": AUTOMATIC, "strength": 50}
    as_picture(render(space.decode(lineage.genes[:1], batch=False)[0]))  # a broken one fails now, in the terminal

    @app.before_request
    def check_token() -> None:
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            flask.abort(403, "Open the whole address that mpiga has printed, with its token.")

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.url_defaults
    def add_token(_: str, values: dict[str, Any]) -> None:
        values["token"] = token

    @app.get("/")
    def show(problem: str = "") -> str:
        return flask.render_template(
            "page.html", lineage=lineage, variation=variation, choices=choices, problem=problem
        )

    @app.post("/")
    def act() -> Any:
        form, action = request.form, request.form.get("action")
        if form.get("round", type=int) != lineage.current:
            return show("That page was out of date, so nothing has changed."), 409
        try:
            if action in ("earlier", "later") and (number := getattr(lineage, action)) is not None:
                lineage.go_to(number)
            elif action in ("breed", "fresh"):
                lineage.add(next_round(is_bred=action == "breed"))
        except (InputError, RunError) as error:
            return show(str(error)), 400
        return flask.redirect(flask.url_for("show"), 303)

    def next_round(*, is_bred: bool) -> Any:
        """Survivors keep their places."""
        form, genes, step = request.form, lineage.genes.copy(), len(lineage.rounds)
        is_parent, survives = (
            np.isin(np.arange(len(genes)), form.getlist(role, int)) for role in ("parent", "survivor")
        )
        crossover, mutation = form.get("crossover", AUTOMATIC), form.get("mutation", AUTOMATIC)
        strength = form.get("strength", 50, int)
        if crossover not in variation.crossovers or mutation not in variation.mutations or not 0 <= strength <= 100:
            raise InputError("Choose the operators and the strength from those on offer.")
        choices.update(crossover=crossover, mutation=mutation, strength=strength)
        if survives.all():
            raise InputError("Leave at least one place free for a child.")
        if not is_bred:
            genes[~survives] = space.sample(keys_for(lineage.seed, SAMPLING, step, np.flatnonzero(~survives)))
        elif is_parent.any():
            count = int((~survives).sum())
            genes[~survives] = variation.breed(
                genes[is_parent], count, lineage.seed, step, crossover, mutation, strength / 100
            )
        else:
            raise InputError("Click at least one picture to make it a parent.")
        return genes

    @functools.lru_cache(1000)
    def drawn(number: int, place: int) -> tuple[bytes, str]:
        try:
            return as_picture(render(space.decode(lineage.rounds[number][place : place + 1], batch=False)[0]))
        except Exception as error:  # one bad genome must not end the session
            notices.warning("%s", explain(error).strip())
            return as_picture(f"render has failed:\n{type(error).__name__}")

    @app.get("/pictures/<int:number>/<int:place>")
    def picture(number: int, place: int) -> flask.Response:
        if number >= len(lineage.rounds) or place >= len(lineage.genes):
            flask.abort(404)
        data, media = drawn(number, place)
        return flask.Response(data, mimetype=media)

    @app.get("/points.csv")
    def points() -> flask.Response:
        write_csv(tables.of_points(space.decode(lineage.genes, batch=True), {}, {}), text := io.StringIO())
        return flask.Response(text.getvalue(), mimetype="text/csv")

    return app
