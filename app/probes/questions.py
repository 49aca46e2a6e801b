"""From a finding to the experiment that tests it. Pure."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from app.builds.options import Probes
from app.builds.project import Project
from app.builds.tables import Execution
from app.probes.held_memory import OUT_OF_MEMORY
from app.probes.needs import Need, model_words, release
from classifiers.cusparse import symbol_facts
from classifiers.models import Finding
from gpu_probes.models import FEATURES, PARAMETERS, InvalidValueError, ProbeRequest, request_for_finding
from gpu_probes.models.sparse_kernels import MATRIX_ENDING

# A machine's health says nothing about a job that ended longer ago.
RECENT = timedelta(hours=2)
MAX_OTHERS = 100
# Errors that a bad access or a race in some earlier kernel can cause.
_KERNEL_FAULTS = {
    *("cuda/illegal-address", "cuda/sparse-kernel-fault", "cuda/launch-failure", "gpu/xid-application"),
    *("cuda/cublas-status", "cuda/cudnn-status", "cuda/cusparse-status"),
    *("gpu/results-differ", "gpu/sparse-results-differ"),
}
_TARGET = re.compile(r"(?:\b|_)(?:sm|compute)_([2-9][0-9]|1[0-9]{2})(?![0-9])")
_MATRIX = re.compile(rf"(?<![\w./+-])[\w./+-]{{1,300}}{MATRIX_ENDING}(?!\.?\w)", re.ASCII)
_SPARSE = re.compile(r"sparse|spmv|spmm|spgemm|csr", re.IGNORECASE)
_ON_GPU = re.compile(r"cuda|cupy|cusparse", re.IGNORECASE)
_DEMAND = re.compile(r"requires \.target \w+")


@dataclass(frozen=True)
class Question:
    request: ProbeRequest
    need: Need

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps([self.request.key, asdict(self.need)]).encode()).hexdigest()


def proposed_probes(finding: Finding, execution: Execution, options: Probes, now: datetime) -> list[str]:
    names = [finding.probe] if finding.probe and request_for_finding(finding.probe, finding.facts) else []
    if "sparse-kernels" in names or finding.rule == OUT_OF_MEMORY:
        names.append("health")
    # Without `health`: words near an error are too little to let a sick machine excuse it.
    if _is_sparse_mismatch(finding):
        names.append("sparse-kernels")
    if now - execution.ended_at > RECENT:
        names = [name for name in names if name != "health"]
    if _is_test_name(finding.test) and is_replayed(execution, options):
        names += filter(options.runs_tests_with, PARAMETERS)
    return names


def is_replayed(execution: Execution, options: Probes) -> bool:
    """Whether the options' command runs this job's tests."""
    return options.replay is not None and any(_names(pattern, execution) for pattern in options.replay.jobs)


def job_setting(stated: Mapping[str, str], execution: Execution, options: Probes) -> Need:
    """The job's CUDA release and GPU: as its log states them, or else as the options do."""
    sources = [next((own for pattern, own in options.jobs.items() if _names(pattern, execution)), options), options]
    cuda = next(filter(None, map(release, [stated.get("cuda"), *(source.cuda for source in sources)])), None)
    gpu = next(filter(None, [stated.get("gpu"), *(source.gpu for source in sources)]), None)
    return Need(cuda=cuda and f"{cuda[0]}.{cuda[1]}", gpu=gpu if gpu and model_words(gpu) else None)


def ptx_question(finding: Finding) -> Question:
    """Any runner will do: a driver's ptxas takes old targets, whatever the toolkit."""
    feature = ProbeRequest("ptx-target", {"feature": finding.facts["feature"]}).params["feature"]
    target = finding.facts.get("target") or _refused_target(finding, FEATURES[feature].required_target)
    return Question(ProbeRequest("ptx-target", {"feature": feature, "target": target}), Need())


def symbol_question(finding: Finding, job: Need) -> Question:
    """Another release than the job's can answer only if the symbol table says that both come after the removal."""
    request = ProbeRequest("cusparse-symbol", {"symbol": finding.facts["symbol"]})
    removed_in = symbol_facts(request.params["symbol"]).get("removed_in")
    removal, used = release(removed_in), release(job.cuda)
    if removal and (used is None or removal <= used):
        return Question(request, Need(cuda_from=removed_in))
    return Question(request, Need(cuda=job.cuda))


def health_question(runner_id: int) -> Question:
    return Question(ProbeRequest("health"), Need(runner_id=runner_id))


def question_about_test(project: Project, name: str, test: str | None, job: Need, base: str, head: str) -> Question:
    """Only the test's name comes from the log. The repository itself has every PR's commits, a fork's too."""
    options = project.options.probes
    params = options.replay.model_dump(exclude={"jobs"}) if options.replay else {}
    params |= table.params if (table := options.long_probe(name)) else {}
    return Question(ProbeRequest(name, params | _commit(project, head) | {"test": test, "base": base}), job)


def with_matrix(project: Project, question: Question, finding: Finding, head: str) -> Question | None:
    """With the first matrix file that the failure names, if it names one."""
    found = next(filter(None, map(_MATRIX.search, [finding.test or "", finding.text, finding.excerpt.text])), None)
    if question.request.probe != "sparse-kernels" or found is None:
        return None
    return Question(ProbeRequest("sparse-kernels", _commit(project, head) | {"matrix": found[0]}), question.need)


def _commit(project: Project, sha: str) -> dict[str, str]:
    return {"repository": project.repository.full_name, "clone_url": f"{project.repository.url}.git", "head": sha}


def with_others(question: Question, tests: Iterable[str]) -> Question:
    """As it was, if there are no others or the command cannot take several tests."""
    params = question.request.params
    others = [test for test in tests if test != params["test"].partition("[")[0]][:MAX_OTHERS]
    try:
        return Question(ProbeRequest("stress", params | {"others": others}), question.need)
    except InvalidValueError:
        return question


def may_be_a_kernel_fault(finding: Finding) -> bool:
    return finding.rule in _KERNEL_FAULTS


def _is_sparse_mismatch(finding: Finding) -> bool:
    """The rule for those reads the lines after the error, but pytest shows the test's name and source before it."""
    if finding.rule != "gpu/results-differ" or finding.probe:
        return False
    about = f"{finding.test} {finding.excerpt.text}"
    return bool(_SPARSE.search(about) and _ON_GPU.search(about))


def _refused_target(finding: Finding, required: int) -> str | None:
    """The one target that is too old, in the name of ptxas's input or else in the compiler's command."""
    for text in (finding.text, finding.excerpt.text):
        targets = {int(number) for number in _TARGET.findall(_DEMAND.sub("", text))}
        if len(too_old := [target for target in targets if target < required]) == 1:
            return f"sm_{too_old[0]}"
    return None


def _names(pattern: str, execution: Execution) -> bool:
    """A job's own name may have brackets, which a pattern would read as a set."""
    return pattern == execution.job.name or fnmatchcase(execution.job.name, pattern)


def _is_test_name(test: str | None) -> bool:
    try:
        return bool(PARAMETERS["replay"]["test"].read(test))
    except InvalidValueError:
        return False
