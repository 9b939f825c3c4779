"""The pytest plugin. pytest loads it in every run, so it imports the rest only for a run that uses it."""

import os
from collections.abc import Generator

import pytest

from opmatrix.base.errors import InputError
from opmatrix.plugin import last_failed, old_results, options
from opmatrix.plugin.marked.hooks import HandWritten, register_markers
from opmatrix.plugin.selection import request_for_cases


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    if isinstance(config := pluginmanager.get_plugin("pytestconfig"), pytest.Config):
        old_results.empty_old_results(config)
    options.add_options(parser)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    if early_config.known_args_namespace.opmatrix_wrapper:
        early_config.known_args_namespace.capture = "no"  # a debugger needs the terminal, input included
    if early_config.known_args_namespace.opmatrix_job:
        from opmatrix.plugin.job_tests import prepare_job

        prepare_job(early_config, parser)
    if early_config.known_args_namespace.opmatrix_audit:
        _start_audit(early_config)  # before a conftest can build anything
    yield
    options.translate_short_modes(parser, args)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """Limits `-n auto` in a matrix run to the cores that CPU affinity and a container's quota allow.

    This answers before xdist does, unless the user has an answer in the variable, a conftest or a plugin.
    """
    answering = {
        each.function.__module__ for each in config.hook.pytest_xdist_auto_num_workers.get_hookimpls()
    }
    chosen = "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ or answering - {__name__, "xdist.plugin"}
    if chosen or not request_for_cases(config):
        return None
    from opmatrix.machine.detect import count_cores

    return count_cores()


def pytest_configure(config: pytest.Config) -> None:
    register_markers(config)
    if config.option.help:
        return
    if config.option.opmatrix_audit:
        _start_audit(config)  # if a conftest loaded this plugin, the earlier hook wasn't called
    request = request_for_cases(config) or last_failed.recall(config)
    tests = HandWritten(config, request)
    if request:
        from opmatrix.plugin.session import MatrixRun
        from opmatrix.plugin.workers import WorkerRefused

        try:
            config.pluginmanager.register(MatrixRun(config, request, tests), "opmatrix-run")
        except WorkerRefused as refusal:
            config.pluginmanager.register(refusal)
            return
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(tests, "opmatrix-tests")


def _start_audit(config: pytest.Config) -> None:
    from opmatrix.plugin.audit.hooks import NAME, Audit

    if not config.pluginmanager.has_plugin(NAME):
        config.pluginmanager.register(Audit(config), NAME)
