import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


@pytest.mark.parametrize(
    ("page", "file"),
    [
        ("matrices.md", "matrices/mine.yaml"),
        *(("kernels.md", f"ops/my_{name}.py") for name in ("kernel", "schedule", "operator")),
    ],
)
def test_pages_quote_the_example_as_it_is(page, file):
    assert (DOCS / "example" / file).read_text() in (DOCS / page).read_text()


@pytest.mark.parametrize("file", sorted(DOCS.glob("reproducers/tvm/*.py")), ids=lambda file: file.stem)
def test_a_reproducer_prints_the_wrong_result_that_it_quotes(file, capsys):
    runpy.run_path(str(file))
    assert capsys.readouterr().out.strip() == re.search(r"# (.*), not ", file.read_text())[1]


@pytest.mark.parametrize("library", ["tvm", "onednn", "onnxruntime", "pytorch"])
def test_each_fault_links_to_a_reproducer_and_each_reproducer_has_a_fault(library):
    page = (DOCS / f"{library}-faults.md").read_text()
    bare = {
        section.partition("\n")[0] for section in page.split("\n## ")[1:] if "(reproducers/" not in section
    }
    assert bare <= {"If your TVM has fixed one", "Faults without a reproducer"}
    programs = {file for file in DOCS.glob(f"reproducers/{library}/*.py") if "print(" in file.read_text()}
    assert programs == {DOCS / link for link in re.findall(r"\((reproducers/.*?)\)", page)}


def test_the_readme_quotes_the_tutorial():
    """`make install-check` runs the tutorial, so this holds the README's matrix and failure to a real run."""
    first_screen = (ROOT / "README.md").read_text().partition("\n## ")[0]
    matrix, failure = re.findall(r"(?s)```(?:yaml|text)\n(.*?)```", first_screen)
    assert all(block in (DOCS / "tutorial.md").read_text() for block in (matrix, failure))


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in DOCS.glob("*.md")}


def test_every_option_is_documented(workspace):
    options = set(re.findall(r"(?m)(?<=^  )--matrix[a-z-]*", str(workspace.run("--help").stdout)))
    assert options == set(re.findall(r"--matrix[a-z-]*", (DOCS / "running.md").read_text()))


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / file if file else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub("['`]", "", heading.lower().replace(" ", "-")) for heading in headings]
