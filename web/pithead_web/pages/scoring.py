"""Putting a job's model to use: trying a row, scoring a file, naming its segments, and saving it."""

import json
import shlex
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue

from pithead.catalog.tables import DEFAULT_PROJECT, Job, now
from pithead.mining.contract import Input
from pithead.mining.results import Grid
from pithead.service import jobs, models, results
from pithead.service.kinds import label
from pithead.service.kinds.fit import Fit
from pithead.service.kinds.read import add_stored
from pithead.service.kinds.score import require_model, submit_score
from pithead.service.segment_names import renamed
from pithead_web.access import PROJECT_HEADER, allow
from pithead_web.context import site, user
from pithead_web.forms import as_text
from pithead_web.pages.navigation import back, go
from pithead_web.pages.new_job import usable_datasets
from pithead_web.presenter import Presenter
from pithead_web.uploading import received

routes = Blueprint("scoring", __name__, url_prefix="/jobs/<id>")

_MOST_NAMED = 200


@routes.post("/predict")
@allow("viewer")
def try_row(id: str) -> str:
    job = jobs.get(site(), id)
    inputs = site().model(job).inputs()
    # The form names its columns, since it may have been drawn for an earlier version.
    names = request.form.getlist("column") or [field.name for field in inputs]
    entered = {name: request.form.getlist(f"input.{place}") for place, name in enumerate(names)}
    lists = {field.name for field in inputs if field.kind == "items"}
    row = {name: texts if name in lists else "".join(texts) for name, texts in entered.items()}
    saved = models.version_made_by(site(), job)
    [prediction] = results.predict(site(), job, [row])
    return render_template(
        "models/prediction.html", prediction=prediction, job=job, saved=saved, view=Presenter.of(job)
    )


@routes.post("/score")
def score(id: str) -> ResponseReturnValue:
    job = jobs.get(site(), id)
    require_model(site(), job)
    with received(unnamed=False) as stored:
        dataset = request.form.get("dataset", "")
        if stored.files:
            # Under the training data's name it would become the version that a schedule next trains on.
            name = f"{PureWindowsPath(stored.files[0]['filename']).stem[:80]} (to score, {now():%Y-%m-%d %H:%M:%S})"
            dataset = add_stored(site(), user().name, stored, name, {}).id
    return go("results.show", id=submit_score(site(), user().name, job, dataset).id)


@routes.post("/model")
def save_model(id: str) -> ResponseReturnValue:
    return go("models.show", name=models.save(site(), id, request.form.get("name", "")).name)


@routes.post("/segments")
def name_segments(id: str) -> ResponseReturnValue:
    """Names belong to a model, so a job that is not yet one is saved as well."""
    job = jobs.get(site(), id)
    names = {number: request.form.get(f"segment.{number}", "").strip() for number in segments_of(job)}
    # Checked first, so that a refusal saves no model.
    renamed({}, names, (), "segment.{}")
    saved = models.version_made_by(site(), job)
    model = saved.model if saved else models.save(site(), id, request.form.get("name", "")).name
    models.name_segments(site(), model, names)
    return back("The names are saved, and later versions keep them.")


@routes.post("/labels")
def save_labels(id: str) -> ResponseReturnValue:
    version = label.save_labels(site(), user().name, id, request.form.get("name", ""))
    return go("datasets.show", id=version.id)


def segments_of(job: Job) -> dict[int, str]:
    """The segments that can be named, each with what the result says about it."""
    # The check on the summary spares other families' models, which may be large, from being loaded.
    if not job.has_model or "k" not in job.summary:
        return {}
    about: dict[int, str] = {}
    for section in site().result(job).sections:
        if isinstance(section, Grid) and {"cluster", "description"} <= set(section.table.column_names):
            about = dict(zip(*(section.table[name].to_pylist() for name in ("cluster", "description")), strict=True))
    return {number: about.get(number, "") for number in site().model(job).segments()[:_MOST_NAMED]}


def ways_to_use(job: Job, model_name: str | None = None) -> dict[str, Any]:
    """What `models/use.html` draws: for a named model if one is given, whose address outlasts its versions."""
    inputs = site().model(job).inputs()
    examples = {field.name: _example(field) for field in inputs}
    # What is typed into the form is read as the training file was.
    decimal = Fit.of(job).conventions.get("decimal") or "."
    typed = {name: as_text(v).replace(".", decimal) if isinstance(v, float) else v for name, v in examples.items()}
    path = url_for("api_scoring.predict", name=model_name, id=None if model_name else job.id)
    address = (site().settings.url or request.host_url).rstrip("/") + path
    body = json.dumps({"rows": [examples]}, ensure_ascii=False)
    command = [
        f"curl {shlex.quote(address)}",
        '-H "Authorization: Bearer $PITHEAD_TOKEN"',
        *([f'-H "{PROJECT_HEADER}: {site().project}"'] if site().project != DEFAULT_PROJECT else []),
        '-H "Content-Type: application/json"',
        f"-d {shlex.quote(body)}",
    ]
    return {
        "inputs": inputs,
        "examples": typed,
        "model_job_id": job.id,
        "command": " \\\n  ".join(command),
        "files": results.model_files(site(), job),
        "datasets": usable_datasets(following=True),
    }


def _example(field: Input) -> str | float | list[str]:
    if field.kind == "number":
        with suppress(ValueError):
            return float(field.example)
    if field.kind != "items":
        return field.example
    # A name may itself hold a comma, so the known ones are looked for whole.
    known = [item for item in field.choices if f", {item}, " in f", {field.example}, "]
    return known or field.example.split(", ")
