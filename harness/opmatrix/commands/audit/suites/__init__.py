"""Audits existing test suites from their source, without importing them.

`files` finds and parses. `cases` follows each test through `calls`, `statements` and `expressions`, which
know a value only as far as `values` can say it, and leave `events`. `repeats` and `unguarded` judge those.
"""
