"""The steps of a GitHub workflow that restore and save caches: compiled kernels, downloads and the base.

A cache needs no permission, a fork can read those of the branch that it targets, and what a pull request
saves is seen by no other run. An entry can't be changed, and a key also matches as a prefix of the latest.
"""

from opmatrix.commands.ci import scripts
from opmatrix.commands.ci.pipeline import Pipeline, identifier
from opmatrix.planning.fingerprint import digest
from opmatrix.planning.jobs.model import Job, Machine

Step = dict[str, object]
SHARD, ATTEMPT = "${{ matrix.shard }}", "${{ github.run_attempt }}"
IS_PUSH = "github.event_name == 'push'"
_RUN = f"${{{{ github.run_id }}}}.{ATTEMPT}"
_RESTORE, _SAVE = "actions/cache/restore@v5", "actions/cache/save@v5"
_REQUIREMENTS = "${{ hashFiles('**/requirements*.txt', '**/constraints*.txt', '**/pyproject.toml') }}"
# The branch that a pull request or a merge queue targets, or else the one that was pushed.
_TARGET = (
    "${{ github.base_ref && format('refs/heads/{0}', github.base_ref) "
    "|| github.event.merge_group.base_ref || github.ref }}"
)


def kernels(pipeline: Pipeline, job: Job) -> tuple[list[Step], list[Step]]:
    """Each run saves a new entry for each shard, and restores the latest."""
    if scripts.CACHE_VARIABLE in job.machine.env:
        return [], []
    prefix = f"{pipeline.name}.{identifier(job.name)}."
    entry = {"path": scripts.CACHE, "key": f"{prefix}{SHARD}.{_RUN}"}
    restore: Step = {"uses": _RESTORE, "with": entry | {"restore-keys": f"{prefix}{SHARD}.\n{prefix}\n"}}
    return [restore], [{"if": "!cancelled()", "uses": _SAVE, "with": entry}]


def downloads(
    pipeline: Pipeline, machine: Machine, name: str, pins: str, ready: str
) -> tuple[list[Step], list[Step]]:
    """Jobs with the same set-up share one entry. It is saved once, if `ready` shows that the set-up ended."""
    if not scripts.keeps_downloads(machine, "github"):
        return [], []
    recipe = digest([[machine.setup, machine.env, str(machine.container), pipeline.file.python]])
    key = f"{pipeline.name}:pip:${{{{ runner.os }}}}:${{{{ runner.arch }}}}:{recipe}:{_REQUIREMENTS}:{pins}"
    restore: Step = {"id": name, "uses": _RESTORE, "with": {"path": scripts.DOWNLOADS, "key": key}}
    save: Step = {
        "if": f"!cancelled() && steps.{name}.outputs.cache-hit != 'true' && {ready}",
        "uses": _SAVE,
        "with": {"path": scripts.DOWNLOADS, "key": f"${{{{ steps.{name}.outputs.cache-primary-key }}}}"},
    }
    return [restore], [save]


def base(pipeline: Pipeline) -> tuple[list[Step], list[Step]]:
    """Restore the results of the commit that this run builds on, or else the latest of its branch.

    The first parent of the commit that GitHub checks out for a pull request is the tip of the branch that it
    targets. A nightly run restores the base only so that GitHub doesn't remove it as unused after a week. No
    branch's name has a colon, so one branch's prefix never matches another's entries.
    """
    prefix = f"{pipeline.name}:base:"
    parent = "$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | head -n 1)"
    default = "refs/heads/${{ github.event.repository.default_branch }}"
    restoring: list[Step] = [
        {
            "name": "Find the parent commit",
            "id": "parent",
            "run": f'echo "commit={parent}" >> "$GITHUB_OUTPUT"',
        },
        {
            "name": "Restore the main branch's results",
            "continue-on-error": True,
            "uses": _RESTORE,
            "with": {
                "path": scripts.BASE,
                "key": f"{prefix}{_TARGET}:${{{{ steps.parent.outputs.commit }}}}:",
                "restore-keys": f"{prefix}{_TARGET}:\n{prefix}{default}:\n",
            },
        },
    ]
    save: Step = {
        "name": "Save the main branch's results",
        "if": f"!cancelled() && {IS_PUSH} && {exists(f'{scripts.BASE}/*.jsonl')}",
        "continue-on-error": True,
        "uses": _SAVE,
        "with": {"path": scripts.BASE, "key": f"{prefix}${{{{ github.ref }}}}:${{{{ github.sha }}}}:{_RUN}"},
    }
    return restoring, [save]


def exists(pattern: str) -> str:
    return f"hashFiles('{pattern}') != ''"
