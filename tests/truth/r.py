"""R with its `survival`, as an oracle. One process answers every call, as starting it is slow."""

import atexit
import shutil
import subprocess
from functools import cache

import numpy as np

_SERVER = """
library(survival)
input <- file("stdin", "r")
cat("ready\\n")
while (length(lines <- readLines(input, 1))) {
    code <- readLines(input, 1)
    d <- read.csv(text = readLines(input, as.integer(lines)))
    cat(tryCatch(
        sprintf("%.17g", as.numeric(suppressWarnings(eval(parse(text = code), list(d = d))))),
        error = function(e) c("failed:", gsub("\\n", " ", conditionMessage(e)))
    ), "\\n")
    flush(stdout())
}
"""


class MissingR(Exception):
    def __str__(self):
        return "R's survival package not found: install r-cran-survival"


@cache
def _process():
    if not shutil.which("Rscript"):
        return None
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(["Rscript", "--vanilla", "-e", _SERVER], **pipes)
    atexit.register(process.communicate)
    return process if process.stdout.readline() == "ready\n" else None


def r(code, table):
    """The numbers that the code gives, with the table as `d`. Separate statements by `;`."""
    if (process := _process()) is None:
        raise MissingR
    rows = table.to_csv(index=False)
    process.stdin.write(f"{len(rows.splitlines())}\n{' '.join(code.split())}\n{rows}")
    process.stdin.flush()
    answer = process.stdout.readline()
    if not answer or answer.startswith("failed:"):
        raise RuntimeError(f"R {answer or 'has ended'}")
    return np.array(answer.replace("NA", "nan").split(), dtype=float)
