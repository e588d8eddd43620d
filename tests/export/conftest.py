"""The programs that run an export. Each takes a model and rows, and gives a class for each row."""

import json
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from arguendo.export import export_model
from support.postgres import postgres_url  # noqa: F401


def _declared(header, types):
    names = ('"' + name.replace('"', '""') + '"' for name in header)
    return ", ".join(map(" ".join, zip(names, types or ["TEXT"] * len(header), strict=True)))


def _outputs(cursor, header):
    """The table's own columns follow the prediction, and any other output follows them."""
    names = [column[0] for column in cursor.description]
    end = len(header) + 1
    assert names[:end] == ["prediction", *header]
    return [dict(zip(names[:1] + names[end:], row[:1] + row[end:], strict=True)) for row in cursor]


def _only_prediction(score):
    def run(model, header, rows, types=None):
        outputs = score(model, header, rows, types)
        assert all(len(row) == 1 for row in outputs)
        return [row["prediction"] for row in outputs]

    return run


@pytest.fixture(scope="session")
def score_sqlite():
    def run(model, header, rows, types=None, **asked):
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE data ({_declared(header, types)})")
            database.executemany(f"INSERT INTO data VALUES ({','.join('?' * len(header))})", rows)
            return _outputs(database.execute(export_model(model, "sql", **asked)), header)

    return run


@pytest.fixture(scope="session")
def score_postgres(postgres_url):  # noqa: F811
    with psycopg.connect(postgres_url, prepare_threshold=None) as database:

        def run(model, header, rows, types=None, **asked):
            with database.transaction(force_rollback=True), database.cursor() as cursor:
                cursor.execute(f"CREATE TEMPORARY TABLE data ({_declared(header, types)})")
                with cursor.copy("COPY data FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
                return _outputs(cursor.execute(export_model(model, "sql", **asked)), header)

        yield run


@pytest.fixture(scope="session")
def in_sqlite(score_sqlite):
    return _only_prediction(score_sqlite)


@pytest.fixture(scope="session")
def in_postgres(score_postgres):
    return _only_prediction(score_postgres)


@pytest.fixture(scope="session")
def score_pmml(unavailable):
    """Gives all of the scorer's outputs, as a mapping for each row."""
    if shutil.which("java") is None:
        unavailable("Java is not installed")
    import pypmml

    # Such short work is over before the optimising compiler would pay for itself.
    pypmml.PMMLContext.getOrCreate(java_opts=["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])

    def run(model, header, rows, types=None, **asked):
        scorer = pypmml.Model.fromString(export_model(model, "pmml", **asked))
        # As JSON text, because the route through pandas rounds numbers to ten decimals.
        result = json.loads(scorer.predict(json.dumps({"columns": header, "data": rows})))
        return [dict(zip(result["columns"], row, strict=True)) for row in result["data"]]

    yield run
    pypmml.Model.close()


@pytest.fixture(scope="session")
def in_pmml(score_pmml):
    def run(model, header, rows, types=None):
        return [next(iter(outputs.values())) for outputs in score_pmml(model, header, rows)]

    return run


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(f"in_{request.param}")


@pytest.fixture(scope="session", params=["sqlite", "postgres", "pmml"])
def exported(request):
    return request.getfixturevalue(f"in_{request.param}")


@pytest.fixture(scope="session", params=["sqlite", "postgres", "pmml"])
def scored(request):
    """Gives all of an export's outputs, as a mapping for each row."""
    return request.getfixturevalue(f"score_{request.param}")
