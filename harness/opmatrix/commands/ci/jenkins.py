"""Writes a declarative Jenkinsfile.

The scripts are in functions after the `pipeline` block, since Jenkins compiles that block into one JVM
method of at most 64 KB.
"""

import json
import re
import textwrap

from opmatrix.base.errors import InputError
from opmatrix.commands.ci import scripts
from opmatrix.commands.ci.pipeline import Pipeline, heading, identifier
from opmatrix.commands.ci.versions import PinJob, find_pin_job
from opmatrix.planning.jobs.model import Event, Job, Machine

# Jenkins can't compile a longer list.
MOST_STAGES = 250
# With `catchInterruptions: false`, an abort or the build's own time limit ends the build. A shard's time
# limit is still caught, because a `timeout` step marks its interruption as an ordinary error on the way out.
_CATCH = "catchError(buildResult: 'FAILURE', stageResult: 'FAILURE', catchInterruptions: false)"

_FUNCTIONS = f"""
String event() {{
    def timed = !currentBuild.getBuildCauses('hudson.triggers.TimerTrigger$TimerTriggerCause').isEmpty()
    return (timed || params.NIGHTLY) ? '{Event.NIGHTLY}' : '{Event.PULL_REQUEST}'
}}

// An error fails the stage and the build, but lets the merge stage run. An abort ends the build.
void goOn(Closure body) {{
    {_CATCH} {{ body() }}
}}

// A workspace is reused, so it may hold an earlier build's files.
void clearResults() {{
    dir('{scripts.RESULTS}') {{ deleteDir() }}
    dir('{scripts.REPORT}') {{ deleteDir() }}
}}

void keepResults(String shard) {{
    goOn {{ stash name: shard, includes: '{scripts.RESULTS}/*.jsonl', allowEmpty: true }}
    goOn {{ archiveArtifacts artifacts: '{scripts.RESULTS}/*', allowEmptyArchive: true }}
    goOn {{ junit testResults: '{scripts.RESULTS}/*.xml', allowEmptyResults: true }}
}}

void fetchResults(String job, int shards) {{
    for (int shard = 1; shard <= shards; shard++) {{
        String name = job + '.' + shard
        goOn {{ unstash name }}
    }}
}}

// Only the plugin Copy Artifact can read another build's files. A build goes on without it.
void fetchBase() {{
    dir('{scripts.BASE}') {{ deleteDir() }}
    String branch = env.CHANGE_TARGET ?: (isMainBranch() ? env.BRANCH_NAME : mainBranches()[0])
    String project = branch ? branch.replace('%', '%25').replace('/', '%2F') : '/' + env.JOB_NAME
    try {{
        def latest = lastWithArtifacts()
        copyArtifacts projectName: project, selector: latest, filter: '{scripts.BASE}/*', optional: true
    }} catch (NoSuchMethodError ignored) {{
        echo 'The report has no base, because the plugin Copy Artifact is missing.'
    }} catch (IOException error) {{
        echo 'The report has no base: ' + error.getMessage()
    }}
}}

// A nightly or an unfinished build passes on the base that it fetched.
void keepReport() {{
    archiveArtifacts artifacts: '{scripts.REPORT}/*', allowEmptyArchive: true
    if (isMainBranch()) {{ archiveArtifacts artifacts: '{scripts.BASE}/*', allowEmptyArchive: true }}
}}

boolean isMainBranch() {{
    return env.BRANCH_NAME == null || mainBranches().contains(env.BRANCH_NAME)
}}"""


def jenkinsfile(pipeline: Pipeline) -> str:
    file = pipeline.file
    if (count := sum(job.shards for job in file.jobs)) > MOST_STAGES:
        message = f"Jenkins takes at most {MOST_STAGES} parallel stages, and the jobs have {count:,} shards"
        raise InputError(message, file.where)
    functions = {job.name: _function_name(job, index) for index, job in enumerate(file.jobs, 1)}
    stages = [
        _stage(job, shard, functions[job.name]) for job in file.jobs for shard in range(1, job.shards + 1)
    ]
    merge = _block(
        "stage('Merge')",
        _agent(file.merge),
        "steps { mergeResults() }",
        "post { always { keepReport() } }",
    )
    pin = find_pin_job(pipeline)
    in_series = file.merge.minutes + sum(job.shards * job.machine.minutes for job in file.jobs)
    in_series += pin.machine.minutes if pin else 0
    main = _block(
        "pipeline",
        "agent none",
        "// Enough for one shard after another. It ends the wait for an agent that never comes.",
        f"options {{ timeout(time: {in_series}, unit: 'MINUTES') }}",
        _block(
            "parameters",
            "booleanParam(name: 'NIGHTLY', defaultValue: false, description: 'As at night')",
            "string(name: 'SEED', defaultValue: '', description: 'To repeat a nightly build, its number')",
        ),
        *_triggers(pipeline),
        _block("stages", *_pin_stage(pin), _block("stage('Test')", _block("parallel", *stages)), merge),
    )
    parts = [
        f"// {heading('jenkins')}\n{main}",
        *([_pin_function(pipeline, pin)] if pin else []),
        *(_shard_function(pipeline, pin, job, functions[job.name]) for job in file.jobs),
        _merge_function(pipeline, pin),
        _block("List mainBranches()", f"return [{', '.join(map(_string, file.branches))}]"),
    ]
    return "\n\n".join(parts) + f"\n{_FUNCTIONS}\n"


def _triggers(pipeline: Pipeline) -> list[str]:
    """Schedule the nightly build on the first branch only, or every branch would have its own."""
    if (nightly := pipeline.file.nightly) is None:
        return []
    branch, spec = _string(pipeline.file.branches[0]), f"'TZ=UTC\\n{nightly.minute} {nightly.hour} * * *'"
    return [f"triggers {{ cron((env.BRANCH_NAME == null || env.BRANCH_NAME == {branch}) ? {spec} : '') }}"]


def _pin_stage(pin: PinJob | None) -> list[str]:
    """The stage that chooses the versions. If it fails, so does the build, but the shards still run."""
    if pin is None:
        return []
    when = _block("when", "beforeAgent true", f"expression {{ event() == '{Event.NIGHTLY}' }}")
    parts = f"options {{ {_CATCH} }}", _agent(pin.machine), *[when] * pin.nightly_only, "steps { pin() }"
    return [_block("stage('Versions')", *parts)]


def _pin_function(pipeline: Pipeline, pin: PinJob) -> str:
    passing = f"env.OPMATRIX_PINS = readFile('{scripts.PINS}').trim().replace('\\n', ' ')"
    function = _block("void pin()", _run(pin.machine), passing)
    return _with_script(function, scripts.pin_script(pipeline, pin, "jenkins"))


def _stage(job: Job, shard: int, function: str) -> str:
    """One shard's stage. An error that left it would make Jenkins skip the merge.

    The checkout and the image's pull happen in `agent`, which only `options` can wrap. Each shard has its own
    wrapper, since `parallel` passes on one shard's error in preference to another's abort. The steps catch
    their errors too, since Jenkins drops an abort in `post` if the steps have already thrown.
    """
    return _block(
        f"stage({_string(f'{job.name} {shard}/{job.shards}')})",
        f"options {{ {_CATCH} }}",
        _agent(job.machine),
        *(_block("when", "beforeAgent true", f"expression {{ {only} }}") for only in _conditions(job)),
        f"steps {{ {function}({shard}) }}",
        f"post {{ always {{ keepResults('{identifier(job.name)}.{shard}') }} }}",
    )


def _conditions(job: Job) -> list[str]:
    return [f"event() == '{event}'" for event in job.modes if len(job.modes) == 1]


def _agent(machine: Machine) -> str:
    atoms = (
        each if re.fullmatch(r"\w[\w.]*(-[\w.]+)*", each, re.ASCII) else json.dumps(each, ensure_ascii=False)
        for each in machine.jenkins_labels
    )
    label = f"label {_string(' && '.join(atoms))}"
    if not (container := machine.container):
        return f"agent {{ {label} }}"
    arguments = [f"args {_string(container.options)}"] if container.options else []
    return _block("agent", _block("docker", f"image {_string(container.image)}", label, *arguments))


def _function_name(job: Job, index: int) -> str:
    return f"job{index}_{identifier(job.name).replace('-', '_')}"


def _shard_function(pipeline: Pipeline, pin: PinJob | None, job: Job, name: str) -> str:
    run = _run(
        job.machine, "'OPMATRIX_SHARD=' + shard", "'OPMATRIX_SEED=' + (params.SEED ?: env.BUILD_NUMBER)"
    )
    function = _block(f"void {name}(int shard)", _block("goOn", "clearResults()", run))
    return _with_script(function, scripts.shard_script(pipeline, pin, job, "jenkins"))


def _merge_function(pipeline: Pipeline, pin: PinJob | None) -> str:
    fetches = []
    for job in pipeline.file.jobs:
        fetch = f"fetchResults('{identifier(job.name)}', {job.shards})"
        fetches += [f"if ({only}) {{ {fetch} }}" for only in _conditions(job)] or [fetch]
    run = _run(pipeline.file.merge, "'OPMATRIX_KEEP=' + isMainBranch()")
    function = _block("void mergeResults()", "clearResults()", *fetches, "fetchBase()", run)
    return _with_script(function, scripts.merge_script(pipeline, pin, pipeline.file.merge, "jenkins"))


def _run(machine: Machine, *variables: str) -> str:
    listed = ", ".join(["'OPMATRIX_EVENT=' + event()", *variables])
    step = f"withEnv([{listed}]) {{ sh script }}"
    if machine.secrets:
        bound = ", ".join(f"string(credentialsId: '{name}', variable: '{name}')" for name in machine.secrets)
        step = _block(f"withCredentials([{bound}])", step)
    return _block(f"timeout(time: {machine.minutes}, unit: 'MINUTES')", step)


def _with_script(function: str, script: str) -> str:
    """Insert a script into a function without indenting it, which would break a here-document."""
    head, _, body = function.partition("\n")
    text = _escape(f"#!/usr/bin/env bash\nset -eo pipefail\n{script}", r"'(?=')|[^\n -~]")
    return f"{head}\n    String script = '''{text}'''\n{body}"


def _block(head: str, *lines: str) -> str:
    return f"{head} {{\n{textwrap.indent(chr(10).join(lines), '    ')}\n}}"


def _string(text: str) -> str:
    """Quote text for Groovy in single quotes, in which nothing is interpolated."""
    return "'" + _escape(text, r"'|[^ -~]") + "'"


def _escape(text: str, special: str) -> str:
    """Escape backslashes and `special` characters as ASCII, so the controller's encoding doesn't matter."""

    def escaped(match: re.Match[str]) -> str:
        if match[0] in "\\'":
            return f"\\{match[0]}"
        if match[0].isascii():  # Groovy reads a \u escape before it looks for the end of a line
            return f"\\{ord(match[0]):03o}"
        return json.dumps(match[0]).strip('"')

    return re.sub(rf"\\|{special}", escaped, text)
