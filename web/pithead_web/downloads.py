"""Files as HTTP responses, for the API and the dashboard alike."""

import mimetypes
import re
from collections.abc import Iterable, Iterator

from flask import Response

from pithead.catalog.tables import Job
from pithead.data.export import Format
from pithead.service import results
from pithead_web.context import site
from pithead_web.report import REPORT, render_report

_CHUNK_BYTES = 2**18
_TYPES = {
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "sql": "text/plain",
}


def table_download(job: Job, name: str, format: Format) -> Response:
    return attachment(_in_small_chunks(results.export_table(site(), job, name, format)), f"{name}.{format}")


def model_download(job: Job, filename: str) -> Response:
    if filename == REPORT:
        return attachment(render_report(job), f"report-{job.name}.html")
    return attachment(results.export_model(site(), job, filename), filename)


def attachment(content: str | Iterable[bytes], filename: str) -> Response:
    kind = _TYPES.get(filename.rpartition(".")[2]) or mimetypes.guess_type(filename)[0] or "application/octet-stream"
    response = Response(content, mimetype=kind)
    response.headers.set("Content-Disposition", "attachment", filename=re.sub(r"[^\w.-]+", "-", filename, flags=re.A))
    return response


def _in_small_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The server holds a number of chunks for a slow client, whatever their size."""
    for chunk in chunks:
        yield from (chunk[start : start + _CHUNK_BYTES] for start in range(0, len(chunk), _CHUNK_BYTES))
