"""Each kind of target, written directly: real PostgreSQL, SQLite, a folder and S3."""

import io
import os
import secrets
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace

import pandas as pd
import psycopg
import pyarrow as pa
import pytest

from pithead.broker.failures import SupersededError
from pithead.data.export import TableStream
from pithead.errors import InputError
from pithead.service import connections
from pithead.service.delivery.columns import quoted
from pithead.service.delivery.plan import Delivery, check
from pithead.service.site import Site
from pithead.settings import Settings
from tests import services

KINDS = ["postgres", "sqlite", "folder", "s3"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("site") / "home"
    site = Site(Settings(home=home, redis_url=f"unix://{home}/absent"))
    site.catalog.migrate()
    return site


@pytest.fixture(scope="module")
def postgres(site):
    with services.postgres_server() as url:
        rights = "GRANT CREATE ON SCHEMA public TO clerk; CREATE SCHEMA crm AUTHORIZATION clerk"
        services.execute(url, "CREATE ROLE clerk LOGIN; ALTER ROLE clerk SET TimeZone = 'Asia/Tokyo'", rights)
        clerk = f"{url.replace('//postgres@', '//clerk:hushed@')}/postgres"
        connections.add(site, "postgres", "sql", clerk, writable=True)
        yield as_database(lambda *statements: services.execute(clerk, *statements), url=clerk)


@pytest.fixture
def sqlite(site, tmp_path):
    def execute(*statements):
        with closing(sqlite3.connect(tmp_path / "crm.db", isolation_level=None)) as database:
            return [database.execute(statement).fetchall() for statement in statements][-1]

    connections.add(site, "sqlite", "sql", f"sqlite:///{tmp_path}/crm.db", writable=True)
    return as_database(execute)


@pytest.fixture
def folder(site, tmp_path):
    (root := tmp_path / "out").mkdir()
    connections.add(site, "folder", "folder", str(root), writable=True)
    return as_files(lambda name: (root / name).read_bytes(), lambda name, data: (root / name).write_bytes(data), root)


@pytest.fixture(scope="module")
def s3(site, tmp_path_factory):
    with services.s3_server(tmp_path_factory.mktemp("s3")) as (bucket, variables):
        endpoint = variables["AWS_ENDPOINT_URL"]
        location = f"s3://{':'.join(services.S3_KEYS.values())}@pithead/out?endpoint_url={endpoint}"
        connections.add(site, "s3", "s3", location, writable=True)
        root = "pithead/out"
        yield as_files(lambda n: bucket.cat(f"{root}/{n}"), lambda n, data: bucket.pipe(f"{root}/{n}", data), endpoint)


def as_database(execute, url=None):
    def numbers(name):
        return sorted(number for (number,) in execute(f"SELECT n FROM {quoted(name)}"))

    def make(name):
        execute(f"CREATE TABLE {quoted(name)} (n integer)", f"INSERT INTO {quoted(name)} VALUES (7)")

    return SimpleNamespace(execute=execute, numbers=numbers, make=make, suffix="", url=url)


def as_files(read, write, root):
    def frame(name):
        return (pd.read_csv if name.endswith(".csv") else pd.read_parquet)(io.BytesIO(read(name)))

    place = SimpleNamespace(frame=frame, suffix=".csv", root=root)
    place.numbers, place.make = lambda name: sorted(frame(name)["n"]), lambda name: write(name, b"n\r\n7")
    return place


def stream(columns):
    table = pa.table(columns)
    return TableStream(table.schema, len(table), lambda: iter([table]))


@pytest.fixture
def deliver(site):
    def write(connection, target, rows, mode="replace", key=None, confirm=lambda: None, overwrite=False):
        delivery = Delivery(table="t", connection=connection, target=target, mode=mode, overwrite=overwrite)
        with site.catalog.reading() as session:
            checked = check(site, session, delivery)
        table = rows if isinstance(rows, TableStream) else stream(rows if isinstance(rows, dict) else {"n": rows})
        return checked.write(table, key or secrets.token_hex(), confirm)

    return write


@pytest.fixture(params=KINDS)
def target(request, deliver):
    place = request.getfixturevalue(request.param)
    name = f"""{secrets.token_hex(3)} é"; DROP TABLE 'x' %s ? --{place.suffix}"""
    return SimpleNamespace(
        write=lambda *rows, **options: deliver(request.param, name, *rows, **options),
        numbers=lambda: place.numbers(name),
        make=lambda: place.make(name),
    )


def superseded():
    raise SupersededError


def test_a_replace_replaces_and_each_append_happens_once(target):
    target.write([1, 2])
    target.write([3])
    written = [target.write([n], "append", key).written for n, key in [(4, "a"), (4, "a"), (5, "b"), (4, "a")]]
    assert written == [True, False, True, False] and target.numbers() == [3, 4, 5]
    target.write({"n": [6], "more": ["x"]})
    assert not target.write([5], "append", "b").written and target.numbers() == [6]
    target.write({"n": pa.array([], pa.int64())})
    assert target.numbers() == []


@pytest.mark.parametrize("appended", [[[1], [2.5], [3]], [[1.0], [2.5], [3]]])
def test_whole_numbers_and_fractions_follow_each_other(target, appended):
    for rows in appended:
        target.write(rows, "append")
    assert target.numbers() == [1, 2.5, 3]


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_the_old_rows_show_until_the_end_and_outlast_a_late_coordinator(target, mode):
    def read():
        for number in (2, 3):
            yield pa.table({"n": [number] * 2**18})
            assert target.numbers() == [1]

    target.write([1])
    with pytest.raises(SupersededError):
        target.write(replace(stream({"n": [0]}), read=read), mode, "a", superseded)
    assert target.numbers() == [1]
    assert target.write([4], mode, "a").written and target.numbers() == [1] * (mode == "append") + [4]


def test_twins_and_rivals_at_once_append_each_key_once(target):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: target.write([n], "append", str(n)), [1, 1, 2, 2]))
    assert target.numbers() == [1, 2]


def test_anothers_target_is_replaced_only_when_told(target):
    target.make()
    target.write([8.0], "append")
    with pytest.raises(InputError, match="overwrite") as refusal:
        target.write([1])
    assert refusal.value.field == "overwrite" and target.numbers() == [7, 8]
    with pytest.raises(InputError, match="column"):
        target.write({"other": [1]}, "append")
    target.write({"n": [1], "other": [2]}, overwrite=True)
    assert target.numbers() == [1]


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
def test_a_table_made_anew_by_another_is_not_pitheads(request, deliver, kind):
    database = request.getfixturevalue(kind)
    deliver(kind, "remade", [1])
    database.execute("DROP TABLE remade")
    database.make("remade")
    for name, words in ("remade", "overwrite"), ("pithead_deliveries", "pithead_deliveries"):
        with pytest.raises(InputError, match=words):
            deliver(kind, name, [1])


MOMENT = datetime(2026, 3, 4, 5, 6, 7)
TEXT = 'a,"b"\n\\.\n{é}\\'
TYPED = {
    "whole": (pa.array([2**62]), "bigint", 2**62, 2**62),
    "number": (pa.array([0.1 + 0.2]), "double precision", 0.1 + 0.2, 0.1 + 0.2),
    "infinite": (pa.array([float("-inf")]), "double precision", float("-inf"), float("-inf")),
    "exact": (pa.array([Decimal("1.10")]), "numeric", Decimal("1.10"), "1.10"),
    "text": (pa.array([TEXT]), "text", TEXT, TEXT),
    "empty": (pa.array([""]), "text", "", ""),
    "formula": (pa.array(["=007"]).dictionary_encode(), "text", "=007", "=007"),
    "flag": (pa.array([True]), "boolean", True, 1),
    "day": (pa.array([date(2026, 3, 4)]), "date", date(2026, 3, 4), "2026-03-04"),
    "time": (pa.array([MOMENT]), "timestamp without time zone", MOMENT, str(MOMENT)),
    "zoned": (
        pa.array([MOMENT.replace(tzinfo=UTC)], pa.timestamp("us", "Europe/Paris")),
        "timestamp with time zone",
        MOMENT.replace(tzinfo=UTC),
        str(MOMENT),
    ),
    "items": (pa.array([['a"\\', "NULL", None]]), "text[]", ['a"\\', "NULL", None], r'["a\"\\","NULL",null]'),
    "none": (pa.array([[]], pa.list_(pa.int32())), "bigint[]", [], "[]"),
    "reasons": (pa.array([[{"column": "x"}]]), "jsonb", [{"column": "x"}], '[{"column":"x"}]'),
    "shares": (pa.array([{"a": 0.5}], pa.map_(pa.string(), pa.float64())), "jsonb", {"a": 0.5}, '{"a": 0.5}'),
}


def test_columns_keep_their_types_and_gaps(deliver, postgres, sqlite):
    arrays, types, in_postgres, in_sqlite = zip(*TYPED.values(), strict=True)
    rows = dict(zip(TYPED, (values.take([0, None]) for values in arrays), strict=True))
    for kind, database, expected in ("postgres", postgres, in_postgres), ("sqlite", sqlite, in_sqlite):
        deliver(kind, "typed", rows)
        assert database.execute("SELECT * FROM typed") == [expected, (None,) * len(rows)]
    kinds = ", ".join(f'pg_typeof("{name}")::text' for name in TYPED)
    assert postgres.execute(f"SELECT {kinds} FROM typed")[0] == types


def test_names_that_a_database_cannot_hold_stay_apart(deliver, postgres, sqlite):
    names = ["é" * 40 + "a", "é" * 40 + "b", "xmin", "", "Age", "age", '%s"']
    for kind, database, renamed in ("postgres", postgres, names[:4]), ("sqlite", sqlite, ["", "age"]):
        for mode in ("replace", "append"):
            assert list(deliver(kind, "odd", {name: [n] for n, name in enumerate(names)}, mode).renamed) == renamed
        assert database.execute("SELECT * FROM odd") == [tuple(range(len(names)))] * 2


def test_postgres_targets_may_name_a_schema(deliver, postgres):
    assert [deliver("postgres", name, [1]).place for name in ("crm.a.b", "v1.2")] == ["crm.a.b", "public.v1.2"]
    assert postgres.execute('SELECT * FROM crm."a.b", public."v1.2"') == [(1, 1)]
    for name, words in ("x" * 64, "63 bytes"), (f"{'x' * 40}.{'y' * 40}", "63 bytes"), ("pg_class", "no schema"):
        with pytest.raises(InputError, match=words):
            deliver("postgres", name, [1], overwrite=True)


def test_views_grants_and_an_open_snapshot_survive_a_replace(deliver, postgres):
    deliver("postgres", "scores", {"n": [1.5], "old": ["x"]})
    postgres.execute("CREATE VIEW seen AS SELECT n FROM scores", "GRANT SELECT ON scores TO PUBLIC")
    with psycopg.connect(postgres.url) as reader:
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        reader.execute("SELECT 1")
        deliver("postgres", "scores", {"n": [2.5], "old": ["x"]})
        assert reader.execute("SELECT n FROM seen").fetchall() == [(1.5,)]
    deliver("postgres", "scores", {"n": [3], "new": [True]})
    with pytest.raises(InputError, match="view seen depends"):
        deliver("postgres", "scores", {"n": ["text"]})
    granted = "has_table_privilege('public', 'scores', 'SELECT')"
    assert postgres.execute(f"SELECT *, {granted} FROM seen, scores") == [(3, 3, True, True)]


def test_a_replace_deletes_nothing_from_another_table(deliver, postgres):
    deliver("postgres", "parents", [1])
    notes = "CREATE TABLE notes (n bigint REFERENCES parents ON DELETE CASCADE); INSERT INTO notes VALUES (1)"
    postgres.execute("ALTER TABLE parents ADD PRIMARY KEY (n)", notes)
    with pytest.raises(InputError, match="notes"):
        deliver("postgres", "parents", [1])
    assert postgres.numbers("notes") == [1]


def test_a_failure_shows_no_secret(site, deliver, postgres, s3, tmp_path):
    locations = [
        ("sql", postgres.url.replace("clerk", "nobody")),
        ("sql", f"sqlite:///{tmp_path}/hushed/absent.db"),
        ("folder", f"{tmp_path}/hushed"),
        ("s3", f"s3://pithead:hushed@pithead?endpoint_url={s3.root}"),
    ]
    for number, (kind, location) in enumerate(locations):
        connections.add(site, f"broken {number}", kind, location, writable=True)
        with pytest.raises(InputError, match=f"broken {number}") as refusal:
            deliver(f"broken {number}", "a.csv", [1])
        assert "hushed" not in str(refusal.value) and "127.0.0.1" not in str(refusal.value)


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_parquet_grows_by_name_and_a_workbook_does_not(request, deliver, kind):
    files = request.getfixturevalue(kind)
    deliver(kind, "a/b.parquet", {"n": [1], "id": pa.array(["007"]).dictionary_encode()}, "append")
    deliver(kind, "a/b.parquet", {"id": ["008"], "n": [2.5]}, "append")
    for name, words in ("a/b.parquet", "cannot be added"), ("a/b.xlsx", "mode:"), ("a/b.txt", "end the file"):
        with pytest.raises(InputError, match=words):
            deliver(kind, name, {"n": [1], "id": [9]}, "append")
    assert files.frame("a/b.parquet").to_dict("list") == {"n": [1, 2.5], "id": ["007", "008"]}


def test_paths_stay_inside_the_connection(site, deliver, folder, s3, tmp_path, monkeypatch):
    (outside := tmp_path / "outside").mkdir()
    (folder.root / "door").symlink_to(outside)
    (folder.root / "link.csv").symlink_to(outside / "a.csv")
    (folder.root / ".hidden.csv.pithead").symlink_to(outside / "ledger")
    (folder.root / "folder.csv").mkdir()
    connections.add(site, "above", "folder", str(site.settings.home.parent), writable=True)
    monkeypatch.setattr(site.settings, "storage_url", "s3://pithead/out/own")
    names = ["../a.csv", f"{outside}/a.csv", "a/../../a.csv", "door/b/a.csv", "link.csv", "hidden.csv", "folder.csv"]
    others = [("above", "home/a.csv"), ("s3", "../a.csv"), ("s3", "own/a.csv")]
    for kind, name in [*(("folder", name) for name in names), *others]:
        with pytest.raises(InputError):
            deliver(kind, name, [1], overwrite=True)
    assert not list(outside.iterdir()) and not (site.settings.home / "a.csv").exists()


def test_an_edited_file_is_kept_and_a_replaced_one_keeps_its_mode(deliver, folder):
    deliver("folder", "a.csv", [1])
    (file := folder.root / "a.csv").chmod(0o604)
    deliver("folder", "a.csv", [2])
    assert file.stat().st_mode & 0o777 == 0o604
    file.write_bytes(file.read_bytes() + b"3\n")
    with pytest.raises(InputError, match="overwrite"):
        deliver("folder", "a.csv", [4])


def test_a_death_at_any_step_of_a_folders_append_leaves_it_to_happen_once(deliver, folder, monkeypatch):
    def dying(after):
        steps = iter(range(after))
        return lambda _: next(steps, None) is None and superseded()

    deliver("folder", "a.csv", [-1])
    for step in range(5):
        with monkeypatch.context() as patch, pytest.raises(SupersededError):
            patch.setattr(os, "fsync", dying(step))
            patch.setattr(os, "unlink", lambda *_, **__: None)
            deliver("folder", "a.csv", [step], "append", str(step))
        assert deliver("folder", "a.csv", [step], "append", str(step)).written == (step < 4)
    assert folder.numbers("a.csv") == [-1, 0, 1, 2, 3, 4]
    assert sorted(path.name for path in folder.root.iterdir()) == [".a.csv.pithead", "a.csv"]
    assert deliver("folder", "a.csv", [9]).written
