"""Audits existing test suites from their source, without importing them.

`files` finds and parses the files. `cases` follows each test through `calls`, `statements` and `expressions`,
which compute with the partly known `values` and record `events`. `repeats` and `unguarded` turn those events
into findings. `defaults` finds the targets of tests that name none.
"""
