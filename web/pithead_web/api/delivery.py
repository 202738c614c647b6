"""Writing a job's table to a connection."""

from typing import Any

from apiflask import APIBlueprint

from pithead.service import jobs
from pithead.service.delivery.plan import Delivery
from pithead.service.kinds.deliver import submit_delivery
from pithead_web.api.jobs import Job, answer
from pithead_web.context import site, user

routes = APIBlueprint("api_delivery", __name__, tag="Jobs")


@routes.post("/jobs/<id>/deliver")
@routes.input(Delivery)
@routes.output(Job, 202)
def deliver(id: str, json_data: Delivery) -> Any:
    """Write a table to a database, folder or bucket, as a job. It waits for a job that has not ended"""
    return answer(submit_delivery(site(), user().name, jobs.get(site(), id), json_data))
