"""The HTTP API, under /api/v1."""

from typing import Any

from apiflask import APIFlask

from pithead.mining.registry import algorithm_names, find_algorithm
from pithead_web.access import PROJECT_HEADER
from pithead_web.api import (
    accounts,
    audit,
    datasets,
    delivery,
    jobs,
    models,
    operations,
    projects,
    queries,
    schedules,
    scoring,
    usage,
)


def register(app: APIFlask) -> None:
    of_site = (operations, projects, accounts, audit, usage)
    for module in (datasets, queries, jobs, delivery, schedules, models, scoring, *of_site):
        app.register_blueprint(module.routes, url_prefix="/api/v1")
    app.register_blueprint(operations.probes)
    app.security_schemes = {"token": {"type": "http", "scheme": "bearer"}}
    fault = {"message": {"type": "string"}, "field": {"type": ["string", "null"]}}
    problems = {"type": "array", "items": {"type": "object", "properties": fault}}
    problem = {"type": "object", "properties": fault | {"problems": problems}}
    app.config.update(OPENAPI_VERSION="3.1.0", HTTP_ERROR_SCHEMA=problem, VALIDATION_ERROR_SCHEMA=problem)
    app.spec_processor(_describe_parameters)


def _describe_parameters(spec: Any) -> Any:
    """Adds each algorithm's parameters, as the choices for a job's `params`, and the project's header."""
    schemas, choices = spec["components"]["schemas"], []
    for name in algorithm_names():
        schema = find_algorithm(name).params.model_json_schema(ref_template="#/components/schemas/{model}")
        schemas |= schema.pop("$defs", {}) | {f"params.{name}": schema | {"title": name}}
        choices.append({"$ref": f"#/components/schemas/params.{name}"})
    schemas["NewJob"]["properties"]["params"] = {"anyOf": choices}
    header = {"name": PROJECT_HEADER, "in": "header", "schema": {"type": "string"}}
    header["description"] = "The project of the call. Without it, `default`."
    of_site = ("/projects", "/users", "/tokens", "/audit", "/usage", "/healthz")
    for path, operations_of in spec["paths"].items():
        if not path.removeprefix("/api/v1").startswith(of_site):
            operations_of["parameters"] = [header]
    # APIFlask lists a tag once for each blueprint that has it.
    tags = {tag["name"]: tag for tag in spec["tags"]}
    return spec | {"security": [{"token": []}], "tags": list(tags.values())}
