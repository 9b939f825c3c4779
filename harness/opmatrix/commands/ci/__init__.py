"""Writes pipelines from the jobs file: for GitHub Actions, for Jenkins, and as JSON for any other."""
