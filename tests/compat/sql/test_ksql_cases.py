"""ksqlDB's own cases. Their licence keeps them out of this project, so they may not be there."""

import json
import os
from pathlib import Path

import pytest

from tests.support.commands import run
from tests.support.generated_docs import DOCS

FOLDER = Path(os.environ.get("KL_KSQL_CASES", DOCS.parent.parent / "shared" / "ksql-cases"))


@pytest.mark.skipif(not FOLDER.is_dir(), reason="Set KL_KSQL_CASES to the folder of the cases.")
def test_nearly_all_of_ksqldbs_cases_pass():
    files = sorted(FOLDER.glob("*.json"))
    cases = [case for file in files for case in json.loads(file.read_bytes())["tests"]]
    results = json.loads(run("kl-sql", "test", "--json", *files, check=False, timeout_s=600).stdout)
    for is_refusal, least in (False, 0.97), (True, 0.9):
        pairs = zip(cases, results, strict=True)
        own = [result for case, result in pairs if ("expectedException" in case) == is_refusal]
        failed = [result for result in own if not result["passed"]]
        print(f"{len(own) - len(failed)} of {len(own)} passed.")
        assert 1 - len(failed) / len(own) >= least, failed
