import gc
from contextlib import suppress

import pytest

from opmatrix.base.process.importing import import_module


@pytest.mark.parametrize("ending", ["", "1 / 0"])
def test_the_collector_rests_only_during_an_import(pytester, capsys, ending):
    pytester.makepyfile(fresh=f"import gc\nprint(gc.isenabled())\n{ending}")
    pytester.syspathinsert()
    with suppress(ZeroDivisionError):
        import_module("fresh")
    assert (capsys.readouterr().out, gc.isenabled(), gc.get_freeze_count()) == ("False\n", True, 0)
