"""Reads `ci/jobs.yaml`: the machines of a project's CI, and what each of them runs."""
