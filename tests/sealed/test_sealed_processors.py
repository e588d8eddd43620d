"""Sites and coordinators move between hosts, and must then ask and answer just as before."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_wine

# Each kernel, the instructions that it needs, and NumPy's own loops that such a processor lacks.
KERNELS = [
    ("SkylakeX", "avx512vl", ""),
    ("Haswell", "avx2", "X86_V4 AVX512_ICL AVX512_SPR"),
    ("Sandybridge", "avx", "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"),
]
RUNS = """
import hashlib, pickle, sys
import pandas as pd
from sealed_cases import deal, run
from arguendo_core.formats import model_file
from arguendo_learners.sealed.site.answers import SiteAnswers

def answer(self, question, original=SiteAnswers.answer):
    print(type(question).__name__, hashlib.sha256(pickle.dumps(question)).hexdigest())
    return original(self, question)

SiteAnswers.answer = answer
print(model_file.dumps(run(*deal(pd.read_csv(sys.stdin), 2))[0]))
"""


def test_every_processor_asks_the_same_questions_and_writes_the_same_model():
    cpu = Path("/proc/cpuinfo")
    flags = cpu.read_text().split() if cpu.exists() else []
    usable = [(kernel, lacking) for kernel, needs, lacking in KERNELS if needs in flags]
    if len(usable) < 2:
        pytest.skip("this processor runs only one kernel")
    wine = load_wine(as_frame=True).frame.rename(columns={"target": "class"})
    first, *others = (
        subprocess.run(
            [sys.executable, "-c", RUNS],
            env=os.environ | {"OPENBLAS_CORETYPE": kernel, "NPY_DISABLE_CPU_FEATURES": lacking},
            cwd=Path(__file__).parent,
            input=wine.to_csv(index=False),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout.splitlines()
        for kernel, lacking in usable
    )
    assert sum(line.startswith("GradientAndHessian") for line in first) > 5
    for other in others:
        assert sorted(other) == sorted(first)
