"""The form that writes a job's table to a connection."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from pithead.catalog.tables import Connection
from pithead.engine.options import validate
from pithead.service import connections, jobs
from pithead.service.delivery.plan import Delivery
from pithead.service.kinds.deliver import submit_delivery
from pithead_web.context import site, user
from pithead_web.pages.navigation import go

routes = Blueprint("delivery", __name__)


@routes.post("/jobs/<id>/deliver")
def deliver(id: str) -> ResponseReturnValue:
    given = {name: request.form[name].strip() for name in Delivery.model_fields if name in request.form}
    job = submit_delivery(site(), user().name, jobs.get(site(), id), validate(Delivery, given))
    return go("results.show", id=job.id)


@routes.app_template_global()
def writable_connections() -> list[Connection]:
    return [connection for connection in connections.listed(site()) if connection.writable]
