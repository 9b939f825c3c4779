import sys

from opmatrix.toolkit import Worker, withholding


def test_a_package_is_withheld_only_from_the_module_that_is_named(tmp_path):
    optional = "try:\n    import heavy\nexcept ImportError:\n    heavy = None\n"
    (tmp_path / "heavy.py").write_text("")
    (tmp_path / "eager.py").write_text(optional)
    (tmp_path / "user.py").write_text(
        f"import eager\n{optional}def ask(): return bool(eager.heavy), bool(heavy)"
    )
    with Worker(
        "user", python_path=[str(tmp_path), *sys.path], environment=withholding("heavy", "eager")
    ) as it:
        assert it.call("ask", timeout=60) == (False, True)
