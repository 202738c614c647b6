"""The Python client of a Pithead server."""

import io
import json
import re
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import date
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

import requests

from pithead.errors import ConflictError, InputError, NotFoundError, PitheadError
from pithead.frames import Data, Records, Tables, as_json, as_records, open_files
from pithead.multipart import MultipartBody
from pithead.settings import Settings

if TYPE_CHECKING:
    import pyarrow as pa

_OUTAGE_SECONDS = 60
"""How long a wait outlasts a server that is restarting."""
_PREDICTION_BATCH = 1000


class UnreachableError(PitheadError):
    """The server did not answer."""


class Resource:
    """Something on the server. Its JSON fields, as last fetched, are its attributes."""

    def __init__(self, client: "Client", path: str, fields: dict[str, Any]) -> None:
        self.client, self.path, self.fields = client, path, fields

    def __getattr__(self, name: str) -> Any:
        if name not in (fields := self.__dict__.get("fields", {})):
            raise AttributeError(f"{type(self).__name__} has no {name!r}. It has: {', '.join(fields)}.")
        return fields[name]

    def __repr__(self) -> str:
        shown = [f"{name}={self.fields[name]!r}" for name in ("id", "name", "status", "current") if name in self.fields]
        return f"{type(self).__name__}({', '.join(shown)})"

    def refresh(self) -> "Any":
        self.fields = self.client.get(self.path)
        return self

    def delete(self) -> None:
        self.client.call("DELETE", self.path)

    def _save(self, route: str, path: str | Path) -> None:
        self.client.save(f"{self.path}/{route}", path)

    def _poll(self, unsettled: tuple[str, ...], timeout: float | None, every: float = 20) -> Iterator[None]:
        """The server holds each request until the end, or for `every` seconds."""
        started = answered = time.monotonic()
        while self.status in unsettled:
            asked = time.monotonic()
            left = every if timeout is None else started + timeout - asked
            if left < 0:
                raise TimeoutError(f"{self!r} did not end within {timeout} s")
            try:
                self.fields = self.client.get(self.path, wait=min(every, left))
                answered = time.monotonic()
            except UnreachableError:
                if time.monotonic() - answered > _OUTAGE_SECONDS:
                    raise
            yield
            if self.status in unsettled:
                # A server that is busy or down answers at once.
                time.sleep(max(0, asked + min(0.25, left) - time.monotonic()))


class Dataset(Resource):
    def wait(self, timeout: float | None = None) -> "Dataset":
        """Waits until it has been read, and raises if it could not be."""
        for _ in self._poll(("reading",), timeout):
            pass
        if self.status == "failed":
            raise InputError(self.error, self.error_field)
        return self

    def download(self, path: str | Path) -> None:
        """Saves its rows in the format of the path's ending: csv, xlsx, json or parquet."""
        self._save("rows", path)

    def rename_columns(self, names: Mapping[str, str]) -> "Dataset":
        """Takes new names by the present ones. It gives a new version if jobs have used this one."""
        return self.client.dataset(self.client.post(f"{self.path}/rename", names=dict(names))["id"]).wait()


class _Scorer(Resource):
    def predict(self, rows: Records) -> list[dict[str, Any]]:
        records = as_records(rows)
        batches = [records[start : start + _PREDICTION_BATCH] for start in range(0, len(records), _PREDICTION_BATCH)]
        return [row for batch in batches for row in self.client.post(f"{self.path}/predict", rows=batch)["predictions"]]

    def score(self, dataset: "Dataset | str") -> "Job":
        """Scores a whole dataset, as a job with the table `predictions`."""
        return self.client.as_job(self.client.post(f"{self.path}/score", dataset=_id(dataset)))

    def look_up(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        return dict(self.client.get(f"{self.path}/lookups/{name}", **arguments))

    def export(self, filename: str = "model.json") -> str:
        return self.client.call("GET", f"{self.path}/exports/{filename}").content.decode()


class Job(_Scorer):
    def wait(self, timeout: float | None = None, on_progress: Callable[["Job"], None] | None = None) -> "Job":
        """Waits until it ends, and raises unless it succeeded."""
        for _ in self._poll(("queued", "running"), timeout, 0.25 if on_progress else 20):
            if on_progress:
                on_progress(self)
        if self.status == "failed":
            raise InputError(self.error, self.error_field)
        if self.status == "cancelled":
            raise ConflictError(f"The job was cancelled. {self.error or ''}".strip())
        return self

    @property
    def tables(self) -> Tables:
        return Tables(self.fields["tables"], self.arrow)

    @property
    def receipt(self) -> list[dict[str, Any]]:
        """What was dropped or changed, in reading the data and by the job."""
        path = f"/datasets/{self.dataset}/profile" if self.makes_dataset else f"{self.path}/result"
        return list(self.client.get(path)["receipt"])

    def arrow(self, table: str) -> "pa.Table":
        import pyarrow.parquet as pq

        return pq.read_table(io.BytesIO(self.client.call("GET", f"{self.path}/tables/{table}.parquet").content))

    def download(self, table: str, path: str | Path) -> None:
        """Saves a table in the format of the path's ending: csv, xlsx, json or parquet."""
        self._save(f"tables/{table}", path)

    def cancel(self) -> "Job":
        self.fields = self.client.post(f"{self.path}/cancel")
        return self

    def retry(self) -> "Job":
        return self.client.as_job(self.client.post(f"{self.path}/retry"))

    def save_labels(self, name: str, table: str | None = None) -> Dataset:
        """Queues a new dataset of the job's data and its labels. The job need not have ended."""
        return self.client.dataset(self.client.post(f"{self.path}/labels", name=name, table=table)["id"])

    def deliver(
        self, table: str, connection: str, target: str, mode: str = "replace", overwrite: bool = False
    ) -> "Job":
        """Queues a job that writes a table to a writable connection. This job need not have ended."""
        body = {"table": table, "connection": connection, "target": target, "mode": mode, "overwrite": overwrite}
        return self.client.as_job(self.client.post(f"{self.path}/deliver", **body))

    def chain(self) -> list["Job"]:
        """The jobs joined to this one by waiting for each other."""
        return [self.client.as_job(fields) for fields in self.client.get(f"{self.path}/chain")["items"]]

    def save_as(self, name: str) -> "Model":
        return self.client.model(self.client.post("/models", name=name, job=self.id)["name"])


class Schedule(Resource):
    def run(self) -> Job:
        return self.client.as_job(self.client.post(f"{self.path}/run"))

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """Waits for all stages of the latest run. Returns it, and raises if it failed or was cancelled."""
        started = time.monotonic()
        going = [run for run in self.refresh().runs if run["outcome"] == "running"] or self.runs
        if not going:
            raise ConflictError("The schedule has not run yet.")
        while (run := self.client.get(f"{self.path}/runs/{going[0]['id']}"))["outcome"] == "running":
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError(f"{self!r} did not end within {timeout} s")
            time.sleep(0.25)
        if run["outcome"] in ("failed", "cancelled"):
            raise ConflictError(run["note"])
        return dict(run)

    def cancel(self) -> "Schedule":
        """Ends the run that is under way."""
        self.fields = self.client.post(f"{self.path}/cancel")
        return self

    def update(self, **changes: Any) -> "Schedule":
        self.fields = self.client.call("PATCH", self.path, json=as_json(changes)).json()
        return self


class Model(_Scorer):
    def promote(self, version: int) -> "Model":
        self.fields = self.client.post(f"{self.path}/promote", version=version)
        return self

    def compare(self, first: int, second: int) -> Job:
        return self.client.as_job(self.client.post(f"{self.path}/compare", versions=[first, second]))


class Client:
    """By default it uses `PITHEAD_URL`, `PITHEAD_TOKEN` and `PITHEAD_PROJECT`, or else the Pithead running here."""

    def __init__(self, url: str | None = None, token: str | None = None, project: str | None = None) -> None:
        settings = Settings.load()
        if not (url := url or settings.address("url")):
            raise UnreachableError("No Pithead is running here. Start one with `pithead up`, or set PITHEAD_URL.")
        self.url, token = url.rstrip("/"), token or settings.token
        # The home's token goes only to the home's own server.
        own = running if (running := settings.running()).get("url") == self.url else {}
        if not token and own and settings.token_file.exists():
            token = settings.token_file.read_text().strip()
        if not token:
            raise PitheadError("Set PITHEAD_TOKEN to an API token. Make one on the dashboard's account page.")
        self._session = _session_for(self.url, settings.ca_file or own.get("ca_file"))
        self._session.headers["Authorization"] = f"Bearer {token}"
        self.project = project or settings.project
        if self.project:
            self._session.headers["Pithead-Project"] = quote(self.project)

    def upload(
        self,
        data: Data,
        name: str | None = None,
        *,
        wait: bool = True,
        on_progress: Callable[[float], None] | None = None,
        **options: Any,
    ) -> Dataset:
        """Uploads a frame or files. Further keywords are reading options; a known name makes a new version."""
        with ExitStack() as stack:
            files = [(filename, stack.enter_context(file)) for filename, file in open_files(data)]
            body = MultipartBody({"name": name or "", "options": json.dumps(options)}, files, on_progress)
            made = self.call("POST", "/datasets", data=body, headers={"Content-Type": body.content_type}).json()
        dataset = Dataset(self, f"/datasets/{made['id']}", made)
        return dataset.wait() if wait else dataset

    def query(self, name: str, sql: str, wait: bool = True) -> Dataset:
        """Makes a dataset of one DuckDB SELECT, whose tables are the names of datasets."""
        made = self.post("/queries", name=name, sql=sql)
        dataset = Dataset(self, f"/datasets/{made['id']}", made)
        return dataset.wait() if wait else dataset

    def submit(
        self,
        algorithm: str,
        dataset: Dataset | str,
        /,
        *,
        priority: str = "normal",
        name: str | None = None,
        after: Iterable[Job | str] = (),
        **params: Any,
    ) -> Job:
        """Queues a job on an uploaded dataset, given as itself, its id or its name. It waits for those in `after`."""
        body = {"algorithm": algorithm, "dataset": _id(dataset), "priority": priority, "name": name}
        body["after"] = list(map(_id, after))
        return self.as_job(self.post("/jobs", **body, params={key: _id(value) for key, value in params.items()}))

    def run(self, algorithm: str, dataset: Dataset | str, /, **params: Any) -> Job:
        return self.submit(algorithm, dataset, **params).wait()

    def schedule(
        self, name: str, cron: str = "", algorithm: str | None = None, dataset: str | None = None, **settings: Any
    ) -> Schedule:
        """Further keywords are the schedule's other fields, such as `params`, `score`, `deliveries` and `model`."""
        made = self.post("/schedules", name=name, cron=cron, algorithm=algorithm, dataset=dataset, **settings)
        return Schedule(self, f"/schedules/{made['id']}", made)

    def dataset(self, id_or_name: str) -> Dataset:
        found = self.get(f"/datasets/{quote(id_or_name, safe='')}")
        return Dataset(self, f"/datasets/{found['id']}", found)

    def job(self, id: str) -> Job:
        return self.as_job(self.get(f"/jobs/{quote(id, safe='')}"))

    def jobs(self, **filters: Any) -> list[Job]:
        """One page of jobs, the newest first."""
        return [self.as_job(job) for job in self.get("/jobs", **filters)["items"]]

    def schedules(self) -> list[Schedule]:
        return [Schedule(self, f"/schedules/{s['id']}", s) for s in self.get("/schedules", per_page=1000)["items"]]

    def model(self, name: str) -> Model:
        path = f"/models/{quote(name, safe='')}"
        return Model(self, path, self.get(path))

    def predict(self, model_or_job: str, rows: Records) -> list[dict[str, Any]]:
        """Scores with a model by its name, or a job by its id. A token that is only for scoring can do both."""
        key = quote(model_or_job, safe="")
        for path in (f"/models/{key}", f"/jobs/{key}"):
            with suppress(NotFoundError):
                return _Scorer(self, path, {}).predict(rows)
        raise NotFoundError(f'There is no model or job "{model_or_job}".')

    def add_token(
        self, name: str, project: str | None = None, scope: str = "all", expires_at: date | str | None = None
    ) -> str:
        """The text of a new token. It can be limited to a project, to the scope `scoring`, and in time."""
        return str(self.post("/tokens", name=name, project=project, scope=scope, expires_at=expires_at)["token"])

    def audit(self, **filters: Any) -> list[dict[str, Any]]:
        """One page of the audit log, the newest first."""
        return list(self.get("/audit", **filters)["items"])

    def download_audit(self, path: str | Path, **filters: Any) -> None:
        """Saves all entries that match, in the format of the path's ending."""
        self.save("/audit", path, **filters)

    def as_job(self, fields: dict[str, Any]) -> Job:
        return Job(self, f"/jobs/{fields['id']}", fields)

    # Projects

    def projects(self) -> list[dict[str, Any]]:
        """Each of yours, with its `name` and your `role`."""
        return list(self.get("/projects")["items"])

    def add_project(self, name: str) -> None:
        # The client's own project may be the one that does not exist yet.
        self.call("POST", "/projects", json={"name": name}, headers={"Pithead-Project": None})

    def delete_project(self, name: str) -> None:
        self.call("DELETE", _project(name))

    def members(self, project: str) -> list[dict[str, Any]]:
        return list(self.get(f"{_project(project)}/members")["items"])

    def set_member(self, project: str, user: str, role: str) -> None:
        self.call("PUT", f"{_project(project)}/members/{quote(user, safe='')}", json={"role": role})

    def remove_member(self, project: str, user: str) -> None:
        self.call("DELETE", f"{_project(project)}/members/{quote(user, safe='')}")

    def usage(self, days: int = 7) -> list[dict[str, Any]]:
        """Each project's `disk` and `slot_seconds`, with the `recent_slot_seconds` of the last `days`."""
        return list(self.get("/usage", days=days)["items"])

    def cap_disk(self, project: str, cap: int | str | None) -> None:
        """In bytes, or as a size such as "50GB". None lifts the cap."""
        self.call("PUT", f"{_project(project)}/disk-cap", json={"cap": cap})

    # Any route under /api/v1

    def get(self, path: str, /, **query: Any) -> Any:
        return self.call("GET", path, params=query).json()

    def post(self, path: str, /, **body: Any) -> Any:
        reply = self.call("POST", path, json=as_json(body))
        return reply.json() if reply.content else None

    def save(self, route: str, path: str | Path, /, **query: Any) -> None:
        """Downloads a table to a file, whose ending is added to the route."""
        reply = self.call("GET", f"{route}{Path(path).suffix}", params=query, stream=True)
        with reply, Path(path).open("wb") as file:
            file.writelines(reply.iter_content(2**20))

    def call(self, method: str, path: str, **request: Any) -> requests.Response:
        try:
            reply = self._session.request(method, f"{self.url}/api/v1{path}", timeout=(10, 600), **request)
        except requests.RequestException as error:
            if distrust := re.search(r"certificate verify failed: (.+?)\.? \(_ssl", str(error)):
                raise PitheadError(
                    f"The certificate of {self.url} is not trusted: {distrust[1]}. "
                    "For an authority of your own, set PITHEAD_CA_FILE."
                ) from None
            raise UnreachableError(f"Pithead at {self.url} is not answering ({type(error).__name__}).") from None
        if not reply.ok:
            raise _refusal(reply)
        return reply


def _session_for(url: str, ca_file: Path | str | None = None) -> requests.Session:
    """It takes proxies and certificates from the environment, but not `.netrc`, which would replace the token."""
    if ca_file and not Path(ca_file).exists():
        raise InputError(f"PITHEAD_CA_FILE: there is no file {ca_file}.")
    session = requests.Session()
    found = session.merge_environment_settings(url, {}, None, str(ca_file) if ca_file else None, None)
    session.trust_env, session.verify = False, found["verify"]
    if found["proxies"] and not _is_this_machine(urlsplit(url).hostname or ""):
        session.proxies = dict(found["proxies"])
    return session


def _is_this_machine(host: str) -> bool:
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return True
    try:
        addresses = [ip_address(found[4][0]) for found in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        return False  # Only the proxy may know the name.
    unmapped = [getattr(address, "ipv4_mapped", None) or address for address in addresses]
    return any(address.is_loopback or address.is_unspecified for address in unmapped)


def _refusal(reply: requests.Response) -> PitheadError:
    problem: Mapping[str, Any] = reply.json() if reply.headers.get("Content-Type") == "application/json" else {}
    message = problem.get("message") or f"The server answered {reply.status_code} {reply.reason}."
    if reply.status_code in (413, 422):
        return InputError(message, problem.get("field"))
    kinds = {404: NotFoundError, 409: ConflictError, 502: UnreachableError, 503: UnreachableError}
    return kinds.get(reply.status_code, PitheadError)(message)


def _project(name: str) -> str:
    return f"/projects/{quote(name, safe='')}"


def _id(value: Any) -> Any:
    return value.id if isinstance(value, Dataset | Job) else value
