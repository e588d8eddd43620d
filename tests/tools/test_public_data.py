"""The command that fetches the public data, against a server on loopback."""

import hashlib
import io
import itertools
import json
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from public_data.__main__ import CHECKSUMS, RECIPES, downloader, fetch, main
from public_data.relational import FTERM
from public_data.studies import RDATASETS
from public_data.tables import UCI, WEKA


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Call with contents by URL. Gives the address of a mirror that holds them."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    root = tmp_path / "served"

    def serve(contents):
        for url, content in contents.items():
            path = root / url.removeprefix("https://")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return f"http://127.0.0.1:{server.server_port}"

    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield serve
        server.shutdown()


def zipped(name, text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


ADULT = "30, ?, 1, HS-grad, 9, Divorced, Sales, Wife, White, Female, 0, 0, 40, Peru, >50K"
TRAINS = {
    f"{FTERM}/trains-ontology.noos": """(Define-Ontology TRAINS-ONTOLOGY (creator "A (B)"))
        (define-sort (TRAINS-ONTOLOGY LOAD)) (define-sort (LOAD box)) ; (define-sort (LOAD no))
        #| (define-sort (LOAD old)) |#
        (define-sort (TRAINS-ONTOLOGY SIZE)) (define-sort (TRAINS-ONTOLOGY TRAINS-SOLUTION))""",
    f"{FTERM}/trains-dm.noos": "(define (SIZE :id long)) (define (TRAINS-SOLUTION :id east))",
    f"{FTERM}/trains-cases-10.noos": """(define-episode (TRAIN :id T1) (ncar 2)
        (cars (define ?X1 (car) (infront !X2) (lcont box))
              (define ?X2 (car) (ln (define (set) long short)))))
        (define-episode (trains-problem :id TR1) (description T1) (solution east))""",
}
TRAIN = {
    "@sort": "train",
    "ncar": 2,
    "cars": [
        {"@sort": "car", "lcont": [{"@sort": "box"}]},
        {"@sort": "car", "ln": ["long", "short"]},
    ],
    "class": "east",
}
# A made-up source in each real one's form, and how the prepared file ends.
SAMPLES = {
    "adult-48842.csv": (
        {f"{UCI}/adult/adult.data": f"{ADULT}\n\n", f"{UCI}/adult/adult.test": f"|1x3\n{ADULT}.\n"},
        "class\n" + 2 * "30,,1,HS-grad,9,Divorced,Sales,Wife,White,Female,0,0,40,Peru,>50K\n",
    ),
    "credit-g.csv": (
        {f"{WEKA}/credit.g.arff": "% a\n@attribute a real\n@attribute b {x}\n@data\n'<0 x', ?\n%"},
        "a,class\n<0 x,\n",
    ),
    "heart-va.csv": (
        {f"{UCI}/heart-disease/processed.va.data": "50.0,1,4,120,0,?,1,99,1,.5,2,0.0,7,3\n"},
        "class\n50,male,asymptomatic,120,,,st-t-abnormality,99,yes,0.5,flat,0,"
        "reversible-defect,disease\n",
    ),
    "mushroom.csv": (
        {f"{UCI}/mushroom/agaricus-lepiota.data": "p,x,s,n,t,p,f,c,n,k,e,?,s,s,w,w,p,w,o,p,k,s,d"},
        "class\nconvex,smooth,brown,bruises,pungent,free,close,narrow,black,enlarging,,smooth,"
        "smooth,white,white,partial,white,one,pendant,black,scattered,woods,poisonous\n",
    ),
    "student-por.csv": (
        {f"{UCI}/00320/student.zip": zipped("student-por.csv", 'school;G3\n"GP";9\n"MS";10\n')},
        "school,class\nGP,fail\nMS,pass\n",
    ),
    "studies/lung-1-year.csv": (
        {f"{RDATASETS}/survival/cancer.csv": "rownames,inst,time,status\n1,3,9,2\n2,,9,2\n3,4,9,1"},
        "site,class\ninst3,yes\n",
    ),
    "tic-tac-toe.csv": (
        {f"{UCI}/tic-tac-toe/tic-tac-toe.data": "x,x,x,o,o,b,b,b,b,positive\n"},
        "bottom-right-square,class\nx,x,x,o,o,b,b,b,b,positive\n",
    ),
    "trains-10.jsonl": (TRAINS, json.dumps(TRAIN) + "\n"),
    "trains-sorts.json": (
        TRAINS,
        '{\n "any": null,\n "box": "load",\n "load": "any",\n "long": "size",\n "size": "any"\n}',
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_source_is_prepared(serve, name):
    sources, ending = SAMPLES[name]
    assert RECIPES[name](downloader(serve(sources))).decode().endswith(ending)


def test_the_command_writes_what_it_can_check_and_names_the_rest(
    serve, data, tmp_path, monkeypatch
):
    car = data("car.csv").read_bytes()
    sources = {f"{UCI}/car/car.data": car.partition(b"\n")[2]} | SAMPLES["heart-va.csv"][0]
    arguments = [tmp_path / "out", "zoo.csv", "heart-va.csv", "car.csv", "--mirror", serve(sources)]
    monkeypatch.setattr("sys.argv", ["public_data", *map(str, arguments)])
    with pytest.raises(
        SystemExit, match=r"zoo.csv: cannot fetch .*404.*\nheart-va.csv: .*checksum"
    ):
        main()
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == {
        "car.csv": car
    }


def test_only_a_file_that_is_absent_or_damaged_is_fetched(serve, tmp_path):
    name = "studies/lung-1-year.csv"
    sources, content = SAMPLES[name]
    checksums = {name: hashlib.sha256(content.encode()).hexdigest()}
    download, calls = downloader(serve(sources)), itertools.count()

    def counted(url):
        next(calls)
        return download(url)

    for damaged in (False, True, False):
        assert fetch(tmp_path, [name], counted, checksums) == []
        assert (tmp_path / name).read_text() == content
        if damaged:
            (tmp_path / name).write_text("cut sh")
    assert next(calls) == 2


def test_the_checksums_are_those_of_the_files_that_the_tests_read(data):
    assert {n: hashlib.sha256(data(n).read_bytes()).hexdigest() for n in RECIPES} == CHECKSUMS
