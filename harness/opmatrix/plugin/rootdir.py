"""Finds the project outside a test run, by having pytest itself choose the rootdir and read the ini file."""

from collections.abc import Generator

import pytest

from opmatrix.errors import InputError
from opmatrix.plugin import options
from opmatrix.project import Project


class _Found(Exception):
    """Stops pytest before it loads a conftest."""


class _Finder:
    def pytest_addoption(self, parser: pytest.Parser) -> None:
        options.add_ini_options(parser)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        raise _Found(options.read_project(early_config))
        yield  # a wrapper, so that it runs before pytest starts capturing output


def find_project() -> Project:
    arguments = ["--disable-plugin-autoload", "--assert=plain", "-o", "addopts=", "-o", "required_plugins="]
    try:
        pytest.main(arguments, plugins=[_Finder()])
    except _Found as found:
        project: Project = found.args[0]
        return project
    raise InputError("can't read pytest's configuration")
