import importlib
import os

import pytest

from equipment import refuse_skip

os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # as in the workers, before a test imports NumPy


def pytest_pycollect_makemodule():
    """Imports wait for a test file: `testpaths` makes a matrix run in this repository load this one too."""
    import hypothesis

    hypothesis.settings.register_profile(
        "seeded", derandomize=True, deadline=None, database=None, max_examples=60
    )
    hypothesis.settings.load_profile("seeded")
    # pytester drops what a run imports, so each would import these again.
    for name in ("workspace", "opmatrix.plugin.session", "opmatrix.plugin.execute"):
        importlib.import_module(name)
    importlib.import_module("opmatrix.api.installed").all_backends()


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    """One cache for the whole run, xdist's workers included, and none of the caller's settings."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "OPMATRIX_CACHE_DIR", str((base.parent if os.getenv("PYTEST_XDIST_WORKER") else base) / "cache")
        )
        patch.delenv("OPMATRIX_DISABLE_FEATURES", raising=False)
        patch.delenv("TVM_TEST_TARGETS", raising=False)
        yield


@pytest.fixture(scope="session")
def backends(_environment):
    from opmatrix.planning.backends import Backends

    with Backends() as opened:
        yield opened


@pytest.fixture(scope="session")
def host(backends):
    return backends.host()


@pytest.fixture(scope="session")
def toolchain(backends):
    return backends["tvm"].toolchain


@pytest.fixture
def workspace(pytester, capsys, monkeypatch):
    from workspace import Workspace

    # Where bytecode can't be written, each run would rewrite the assertions of every installed plugin.
    monkeypatch.setenv("PYTEST_ADDOPTS", "--assert=plain -p no:hypothesispytest -p no:platformdirs")
    return Workspace(pytester, capsys)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    refuse_skip(report := (yield))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    refuse_skip(report := (yield))
    return report


@pytest.fixture
def cache_entries(tmp_path, monkeypatch):
    """The folder of entries in an empty cache of the test's own."""
    monkeypatch.setenv("OPMATRIX_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "entries"
