import re
import shutil
from pathlib import Path

import pytest

from workspace import table

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_the_example_project(workspace):
    shutil.copytree(DOCS / "example", workspace.path, dirs_exist_ok=True)
    result = workspace.run("--matrix=mine", "-k", "not avx512")
    assert result.ret == 0
    assert table(result) == {
        "llvm": {"passed": 6},
        "llvm -kernel=topi": {"passed": 4},
        "my-conv": {"passed": 3, "unsupported": 3},
    }


@pytest.mark.parametrize(
    ("page", "file"), [("kernels.md", "ops/mine.py"), ("matrices.md", "matrices/mine.yaml")]
)
def test_pages_quote_the_example_as_it_is(page, file):
    assert (DOCS / "example" / file).read_text() in (DOCS / page).read_text()


def test_every_option_is_documented(workspace):
    options = set(re.findall(r"--matrix[a-z-]*(?==)", str(workspace.run("--help").stdout)))
    assert options == set(re.findall(r"--matrix[a-z-]*", (DOCS / "running.md").read_text()))


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
