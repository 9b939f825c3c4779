import errno
import os
import random
import resource
import subprocess
import sys
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from caching import rewrite
from opmatrix.base.cache.digests import digest
from opmatrix.base.cache.store import Store, key_of
from opmatrix.base.errors import InputError

KEY, OTHER = key_of("one"), key_of("other")
BLOCK = 4096
# Each process writes and reads the same few entries, with so little room that they evict each other's.
JOSTLE = """
import random
from opmatrix.base.cache.store import Store, key_of
store, found = Store(), 0
for turn in range(300):
    content = random.Random(turn % 9).randbytes(30_000)
    assert store.put(key_of(turn % 9), content) == ""
    assert (read := store.get(key_of(turn % 9))) in (None, content)
    found += read is not None
assert found
"""

pytestmark = pytest.mark.usefixtures("cache_entries")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(content=st.binary(max_size=200), data=st.data())
def test_a_cut_or_changed_entry_is_missing_until_it_is_put_again(cache_entries, content, data):
    store = Store()
    store.put(KEY, content)
    stored = bytearray((cache_entries / KEY).read_bytes())
    place = data.draw(st.integers(0, len(stored) - 1))
    (cache_entries / KEY).write_bytes(stored[:place])
    assert store.get(KEY) is None
    stored[place] ^= data.draw(st.integers(1, 255))
    (cache_entries / KEY).write_bytes(stored)
    assert store.get(KEY) is None
    store.put(KEY, content)
    assert store.get(KEY) == content


def test_an_entry_under_another_name_is_missing(cache_entries):
    Store().put(KEY, b"code")
    (cache_entries / KEY).rename(cache_entries / OTHER)
    assert Store().get(OTHER) is None


def test_processes_share_it(cache_entries, monkeypatch):
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", "200K")
    processes = [subprocess.Popen([sys.executable, "-c", JOSTLE]) for _ in range(4)]
    assert [each.wait() for each in processes] == [0] * 4
    assert 0 < sum(each.stat().st_size for each in cache_entries.iterdir()) <= 200 * 1024


def test_the_longest_unused_go_first(cache_entries, monkeypatch):
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", "40K")
    store = Store()
    for number in range(10):
        store.put(key_of(number), b"")
        os.utime(cache_entries / key_of(number), (number, number))
    assert store.get(key_of(0)) == b""
    store.put(key_of(10), b"")
    assert [number for number in range(11) if store.get(key_of(number)) is None] == [1, 2]


def test_a_large_limit_holds_too(monkeypatch):
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", "2M")
    store = Store()
    for number in range(700):
        store.put(key_of(number), b"")
        assert number % 50 or len(store.entries()) * BLOCK <= 2**21
    assert 0.9 * 2**21 - BLOCK <= len(store.entries()) * BLOCK <= 2**21


def test_a_full_disk_keeps_the_old_entry_and_no_draft(cache_entries):
    store = Store()
    store.put(KEY, b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (BLOCK, limits[1]))
    try:
        problem = store.put(KEY, random.Random(0).randbytes(2 * BLOCK))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert problem == f"can't write in {cache_entries}: {os.strerror(errno.EFBIG)}"
    assert (store.get(KEY), [each.name for each in cache_entries.iterdir()]) == (b"old", [KEY])


def test_a_read_only_cache_still_answers(monkeypatch):
    """Permissions don't stop root, so the calls that write are made to fail."""
    Store().put(KEY, b"code")

    def refuse(*arguments):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr("pathlib.Path.write_bytes", refuse)
    assert Store().get(KEY) == b"code"
    assert Store().put(OTHER, b"more").endswith("Read-only file system")


@pytest.mark.parametrize(
    ("text", "limit"), [("", 2**30), ("500M", 500 << 20), (" 1.5 gb ", 3 << 29), ("64KiB", 2**16), ("0", 0)]
)
def test_sizes(monkeypatch, text, limit):
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", text)
    assert Store().limit == limit


@pytest.mark.parametrize("text", ["500", "-1G", "1,5G", "lots", "9" * 400 + "G"])
def test_a_bad_size_is_refused(monkeypatch, text):
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", text)
    with pytest.raises(InputError, match=r"OPMATRIX_CACHE_SIZE is .* such as 500M"):
        Store()


def test_the_command_shows_and_clears_only_its_own_files(workspace, cache_entries):
    Store().put(KEY, random.Random(0).randbytes(2**20))
    (cache_entries / f"{OTHER}.{'0' * 16}").write_text("the draft of a process that was killed")
    (cache_entries / "notes.txt").write_text("a user's")
    shown = f"folder   {cache_entries.parent}\nentries  2\nsize     1.0 MiB\nlimit    1,024.0 MiB\n"
    assert workspace.command("cache") == (0, shown, "")
    assert "entries  0\n" in workspace.command("cache", "--clear")[1]
    assert [each.name for each in cache_entries.iterdir()] == ["notes.txt"]


def test_a_large_file_is_read_once_and_again_after_any_change(tmp_path, monkeypatch):
    library, store = tmp_path / "libtvm.so", Store()
    library.write_bytes(b"one" * 2**20)
    first = digest(str(library), store)
    assert not store.entries(), "it might be written again within this tick of the clock"
    monkeypatch.setattr(time, "time", lambda: library.stat().st_ctime + 3)
    assert digest(str(library), store) == first
    with monkeypatch.context() as patch:
        patch.delattr("hashlib.file_digest")
        assert digest(str(library), store) == first
    stamped = library.stat().st_ctime_ns
    while library.stat().st_ctime_ns == stamped:
        rewrite(library, library.read_bytes()[:3], b"two")
    assert digest(str(library), store) not in {first, ""}
