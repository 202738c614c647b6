"""Named models: their versions, and which one answers."""

from typing import Any

from flask import Blueprint, Response, render_template, request
from flask.typing import ResponseReturnValue

from pithead.catalog.tables import Job
from pithead.errors import InputError
from pithead.service import models, schedules
from pithead.service.kinds.compare import compare_versions
from pithead_web.access import allow
from pithead_web.context import site, user
from pithead_web.downloads import model_download
from pithead_web.pages import scoring
from pithead_web.pages.navigation import go, page_asked_for
from pithead_web.presenter import Presenter

routes = Blueprint("models", __name__, url_prefix="/models")

_MOST_METRICS = 4


@routes.get("")
def index() -> str:
    return render_template("models/index.html", page=page_asked_for(lambda page: models.listed(site(), page)))


@routes.get("/<name>")
def show(name: str) -> str:
    model, versions = models.get(site(), name)
    current = next(job for version, job in versions if version.version == model.current)
    using = request.args.get("tab") == "use"
    return render_template(
        "models/show.html",
        model=model,
        versions=versions[::-1],
        job=current,
        metrics=_metrics(current),
        retrained=models.retrained(site(), name),
        schedule=schedules.named(site(), name),
        segments=scoring.segments_of(current),
        view=Presenter.of(current),
        using=using,
        **(scoring.ways_to_use(current, name) if using else {}),
    )


@routes.post("/<name>/predict")
@allow("viewer")
def try_row(name: str) -> str:
    return scoring.try_row(models.job_of(site(), name).id)


@routes.post("/<name>/score")
def score(name: str) -> ResponseReturnValue:
    return scoring.score(models.job_of(site(), name).id)


@routes.get("/<name>/exports/<filename>")
def export(name: str, filename: str) -> Response:
    return model_download(models.job_of(site(), name), filename)


@routes.post("/<name>/versions/<int:version>/promote")
def promote(name: str, version: int) -> ResponseReturnValue:
    models.promote(site(), name, version)
    return go("models.show", f"Version {version} now answers for this model.", name=name)


@routes.post("/<name>/versions/<int:version>/<any(pin, unpin):action>")
def pin(name: str, version: int, action: str) -> ResponseReturnValue:
    models.pin(site(), name, version, action == "pin")
    return go("models.show", name=name)


@routes.post("/<name>/compare")
def compare(name: str) -> ResponseReturnValue:
    pair = request.form.getlist("versions", type=int)
    if len(pair) != 2:
        raise InputError("Choose two versions.", "versions")
    return go("results.show", id=compare_versions(site(), user().name, name, pair[0], pair[1]).id)


@routes.post("/<name>/delete")
@routes.post("/<name>/versions/<int:version>/delete")
def delete(name: str, version: int | None = None) -> ResponseReturnValue:
    models.delete(site(), name, version)
    if version is None:
        return go("models.index", f'Deleted "{name}". Its jobs stay in the history.')
    return go("models.show", f"Deleted version {version}.", name=name)


def _metrics(job: Job) -> list[Any]:
    """A summary has its headline figures first."""
    return [name for name, value in job.summary.items() if type(value) in (int, float)][:_MOST_METRICS]
