"""Named models and their versions."""

from datetime import datetime
from typing import Any

from apiflask import APIBlueprint
from pydantic import Field

from pithead.service import models
from pithead.service.kinds.compare import compare_versions
from pithead_web.api.jobs import Job, answer
from pithead_web.api.shapes import Answer, Paged, Paging, Request, page_of
from pithead_web.context import site, user

routes = APIBlueprint("api_models", __name__, tag="Models")


class NewModel(Request):
    name: str
    job: str


class ModelChanges(Request):
    segment_names: dict[int, str] = Field(description="By cluster number. An empty name is removed.")


class Promotion(Request):
    version: int


class Pinning(Request):
    pinned: bool


class Pair(Request):
    versions: tuple[int, int]


class Version(Answer):
    version: int
    job: str
    dataset_name: str
    dataset_version: int
    params: dict[str, Any]
    metrics: dict[str, Any]
    held_because: list[str]
    pinned: bool
    created_at: datetime


class ModelHeading(Answer):
    name: str
    family: str
    current: int
    segment_names: dict[str, str]


class Model(ModelHeading):
    versions: list[Version]


class Models(Paged):
    items: list[ModelHeading]


def _described(name: str) -> dict[str, Any]:
    model, versions = models.get(site(), name)
    return dict(ModelHeading.model_validate(model)) | {
        "versions": [
            {field: getattr(version, field) for field in ("version", "held_because", "pinned", "created_at")}
            | {field: getattr(job, field) for field in ("dataset_name", "dataset_version", "params")}
            | {"job": job.id, "metrics": job.summary}
            for version, job in versions
        ]
    }


@routes.get("/models")
@routes.input(Paging, location="query")
@routes.output(Models)
def list_models(query_data: Paging) -> Any:
    """List models"""
    return page_of(models.listed(site(), query_data.page, query_data.per_page))


@routes.post("/models")
@routes.input(NewModel)
@routes.output(Model, 201)
def save_model(json_data: NewModel) -> Any:
    """Save a finished job as a new model"""
    return _described(models.save(site(), json_data.job, json_data.name).name)


@routes.get("/models/<name>")
@routes.output(Model)
def get_model(name: str) -> Any:
    """Get a model and its versions"""
    return _described(name)


@routes.patch("/models/<name>")
@routes.input(ModelChanges)
@routes.output(Model)
def name_segments(name: str, json_data: ModelChanges) -> Any:
    """Name a model's segments"""
    models.name_segments(site(), name, json_data.segment_names)
    return _described(name)


@routes.delete("/models/<name>")
@routes.delete("/models/<name>/versions/<int:version>")
@routes.output({}, 204)
def delete_model(name: str, version: int | None = None) -> str:
    """Delete a model, or one of its versions"""
    models.delete(site(), name, version)
    return ""


@routes.patch("/models/<name>/versions/<int:version>")
@routes.input(Pinning)
@routes.output(Model)
def pin_version(name: str, version: int, json_data: Pinning) -> Any:
    """Pin a version, so that retention keeps it"""
    models.pin(site(), name, version, json_data.pinned)
    return _described(name)


@routes.post("/models/<name>/promote")
@routes.input(Promotion)
@routes.output(Model)
def promote(name: str, json_data: Promotion) -> Any:
    """Make a version current, or roll back to it"""
    models.promote(site(), name, json_data.version)
    return _described(name)


@routes.post("/models/<name>/compare")
@routes.input(Pair)
@routes.output(Job, 202)
def compare(name: str, json_data: Pair) -> Any:
    """Compare two versions on the later one's data, as a job"""
    return answer(compare_versions(site(), user().name, name, *json_data.versions))
