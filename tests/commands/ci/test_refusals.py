"""`opmatrix ci` refuses a pipeline that is certain to fail, and no other."""

import json
from dataclasses import replace

from opmatrix.base.errors import InputError
from opmatrix.commands.ci.pipeline import read_pipeline
from opmatrix.commands.ci.refusals import (
    idle_jobs,
    refuse_bad_setups,
    refuse_unmet_needs,
    refuse_wrong_runners,
)
from opmatrix.planning.client import open_planner
from opmatrix.planning.jobs.model import Container
from opmatrix.plugin.rootdir import find_project

OURS = "pip install ./vendor/opmatrix-*.whl"
WITH_TVM = "pip install './vendor/opmatrix-1-py3-none-any.whl[tvm]'"


def write_jobs(workspace, setup, **jobs):
    jobs = {name: {"host": "x86-avx2", "matrices": "m", **keys} for name, keys in jobs.items()}
    workspace.write("ci/jobs.yaml", json.dumps({"setup": setup, "jobs": jobs}))


def refusal(pipeline, refuse, setup, kind="github", **keys):
    """What `refuse` says of a pipeline whose first job has another set-up or machine."""
    job = pipeline.file.jobs[0]
    job = replace(job, machine=replace(job.machine, setup=(setup,), **keys))
    try:
        refuse(replace(pipeline, file=replace(pipeline.file, jobs=(job,))), kind)
    except InputError as error:
        return error.message
    return ""


def test_the_command_names_all_that_a_job_lacks_and_writes_nothing(workspace, checkout):
    workspace.matrix("llvm -device=arm_cpu, mkl, cuda, library -path=build/libmine.so")
    write_jobs(workspace, OURS, a={"libraries": ["mkl", "onednn", "nvcc"], "emulate": True})
    status, _, err = workspace.command("ci", "github")
    assert (status, (workspace.path / ".github").exists()) == (4, False)
    first, *lacks = err.splitlines()
    assert first.endswith(":1: the job 'a' would fail, because neither ubuntu-24.04 nor its set-up provides:")
    assert {each.split(",")[0].strip() for each in lacks} >= {"qemu-aarch64", "TVM", "MKL", "nvcc"}
    assert "apache-tvm-ffi, or the commands that install your own build\n" in err
    assert "oneDNN" not in err  # it is promised, but no case needs it
    assert "  MKL, for mkl; add to 'setup': pip install mkl, or give the job a list of 'libraries'" in err


def test_a_library_is_missed_only_if_nothing_may_provide_it(workspace, checkout):
    workspace.matrix("llvm, mkl")
    write_jobs(workspace, OURS, a={}, idle={})
    workspace.write(
        "needs/all.txt", "-r more.txt  # it's here\n--index-url https://example.invalid\nscipy>=1"
    )
    workspace.write("needs/more.txt", "MKL==2025.0 \\\n  --hash=sha256:00\r\n")
    workspace.write("needs/few.txt", "-c more.txt\nscipy\n# mkl")
    workspace.write("ci/with.sh", "#!/bin/bash\nset -e\ncd needs\npython3 -m pip install -U -r all.txt")
    workspace.write("ci/without.sh", "set -e\n# pip install mkl\npip install -rneeds/few.txt")
    workspace.write("lib/pyproject.toml", "[project]\nname='lib'\noptional-dependencies.fast=['mkl']")
    workspace.write("fork/pyproject.toml", "[project]\nname='my-compiler'")
    workspace.write("fork/python/tvm/__init__.py", "")
    pipeline = read_pipeline(project := find_project())
    with open_planner(project) as planner:
        libraries, (_, needs) = planner.libraries(), planner.job_needs(project)

    def refuse(pipeline, kind):
        refuse_unmet_needs(pipeline, kind, project, needs, libraries)

    def lacks(setup, **keys):
        return [each.split(",")[0] for each in refusal(pipeline, refuse, setup, **keys).split("\n  ")[1:]]

    assert sorted(lacks(OURS)) == ["MKL", "TVM"]
    assert lacks(f"{OURS} mkl") == ["TVM"]
    assert lacks(f"{OURS} mkl ./fork") == lacks(f"{OURS} mkl apache_TVM==0.26.0") == []
    for more in ("", "echo mkl", "./ci/without.sh", "pip install ./lib onednn-cpu-gomp", "export A=b # mkl"):
        assert lacks(f"python3 -m venv v\n. v/bin/activate && {WITH_TVM}\n{more}") == ["MKL"], more
    for more in (
        "pip install mkl",
        "if true; then uv pip install -q 'mkl>=2024'; fi",
        "pip install --requirement=needs/all.txt",
        "bash ci/with.sh",
        "pip install -e './lib[fast]'",
        "pip install 'opmatrix[mkl] @ https://example.invalid/o.whl'",
        "pip install some-package-that-may-depend-on-it",
        "pip install $PACKAGES",
        "echo $(./anything)",
        "sudo apt-get install intel-mkl",
        "make",
        "source /opt/intel/setvars.sh",
        "export LD_LIBRARY_PATH=libs",
    ):
        assert lacks(f"{WITH_TVM}\n{more}") == [], more
    for keys in (
        {"container": Container("image", "")},
        {"github_labels": ("self-hosted",)},
        {"env": {"PYTHONPATH": "tvm/python"}},
        {"kind": "jenkins"},
        {"kind": "json"},
    ):
        assert lacks(OURS, **keys) == [], keys
    assert list(idle_jobs(pipeline, needs)) == [
        "ci/jobs.yaml:1: the job 'idle' gets no case, so it will fail; list its targets, or remove it"
    ]


def test_a_path_is_missed_only_if_nothing_may_make_it(workspace, checkout):
    workspace.matrix()
    write_jobs(workspace, OURS, a={})
    workspace.write(".gitignore", "dist")
    workspace.write("dist/o.whl", "")
    workspace.write("needs.txt", "-e ../opmatrix")
    workspace.write("module/.git", "gitdir: elsewhere")
    pipeline, own = read_pipeline(find_project()), {"github_labels": ("self-hosted",)}
    for setup, keys, expected in (
        ("pip install /opt/o.whl", {}, "reads /opt/o.whl, which is outside the repository"),
        ("pip install ~/o.whl", {}, "reads ~/o.whl, which is outside the repository"),
        ("pip install -r needs.txt", {}, "reads ../opmatrix, which is outside the repository"),
        ("pip install dist/*.whl", own, "reads dist/*.whl, which is ignored by git"),
        ("pip install 'o.whl[tvm]'", {"kind": "jenkins"}, "reads o.whl, which doesn't exist"),
        ("pip install -r gone.txt\nmake", {}, "reads gone.txt, which doesn't exist"),
        ("source ci/gone.sh", {}, "reads ci/gone.sh, which doesn't exist"),
        ("pip install ./module", {}, "GitHub's checkout has no submodules"),
        ("cd gone", {}, "reads gone, which doesn't exist"),
        ("pip install numpy", {}, "doesn't install opmatrix"),
    ):
        assert expected in refusal(pipeline, refuse_bad_setups, setup, **keys), setup
    for setup, keys in (
        ("pip install /opt/o.whl", own),
        ("pip install /opt/o.whl", {"container": Container("image", "")}),
        ("pip install /opt/o.whl", {"kind": "jenkins"}),
        ("pip install o.whl", {"kind": "json"}),
        ("python -m build\npip install dist/*.whl", {}),
        ("git submodule update --init\npip install ./module", {}),
        ("pip install o.whl || true", {}),
        ("cd /tmp\npip install o.whl", {}),
        ("cd ~\npip install o.whl", {}),
        (f"cd vendor\ncd -\n{OURS}", {}),
        ("pip install vendor/{a,b}.whl", {}),
        ("pip install --target out/lib o.whl", {}),
        ("pip install $WHEELS/o.whl", {}),
        ("pip install git+https://example.invalid/opmatrix.git", {}),
        ("python3 -m venv env\nenv/bin/pip install " + checkout.wheel, {}),
    ):
        assert refusal(pipeline, refuse_bad_setups, setup, **keys) == "", setup


def test_a_runner_of_githubs_must_have_the_hosts_platform(workspace):
    workspace.matrix()
    for host, runner, expected in (
        ("cuda", "ubuntu-24.04", "promises a GPU, and ubuntu-24.04 has none"),
        ("aarch64", "ubuntu-latest", "promises linux aarch64, and ubuntu-latest is linux x86_64"),
        ("x86-avx2", "ubuntu-24.04-arm", "is linux aarch64"),
        ("macos-arm64", "macos-15-large", "is darwin x86_64"),
    ):
        write_jobs(workspace, "make", a={"host": host, "runner": runner})
        status, _, err = workspace.command("ci", "github")
        assert (status, expected in err) == (4, True), err
    fitting = {"x86-avx512": "ubuntu-slim", "macos-arm64": "macos-15-xlarge", "cuda": "ubuntu-24.04-gpu"}
    write_jobs(workspace, "make", **{host: {"host": host, "runner": it} for host, it in fitting.items()})
    refuse_wrong_runners(read_pipeline(find_project()))
