"""The C++ cases that use threads, under the thread sanitizer."""

import pytest
from cpp_cases import FOLDER, cases_in, compile_cases, run_case
from support import Builder


@pytest.fixture(scope="module")
def program(bundle_source, tmp_path_factory):
    bundles = tmp_path_factory.mktemp("bundles")
    Builder(bundle_source, tmp_path_factory).spec(FOLDER / "races.yaml", bundles / "first")
    return compile_cases(bundles, tmp_path_factory.mktemp("races"), "thread")


@pytest.mark.parametrize("case", cases_in("thread_tests.cpp"))
def test_no_races(program, case, build, tmp_path):
    build.spec(FOLDER / "races.yaml")  # tells the stand-in of its sources
    run_case(program, case, build.backend, build.environment(), tmp_path)
