"""Gives an agent a stored log, a few lines at a time."""

from dataclasses import replace
from itertools import takewhile

import sqlalchemy as sa

from app.bot.markdown import clip
from app.builds.download_log import stored_log
from app.builds.log_visibility import WITHHELD, may_see_log
from app.builds.project import Project
from app.builds.tables import Execution
from app.core.errors import UserError
from app.core.log_blocks import PackedLog, read_chunks, read_lines
from app.web.agents.compact_json import Json, filled
from app.web.concurrency_limits import SEARCHES
from app.web.log_lines import read_line
from app.web.log_windows import SEARCHED_BLOCKS, search
from classifiers.models import Finding

MAX_LINES = 200
MAX_CHARACTERS = 16_000
MATCH_WIDTH = 300
_MAX_SCRIPT_LINES = 60
_STEP_START = b"##[group]Run "
_AFTER_STEPS = b"Post job cleanup."


def visible_log(project: Project, job_id: int, is_writer: bool) -> PackedLog:
    with project.read() as session:
        execution = session.scalar(sa.select(Execution).filter_by(id=job_id, repository_id=project.id))
    if execution is None:
        raise UserError(f"This repository has no job {job_id}. Take a job_id from what_failed.")
    if not may_see_log(project, execution.job.provider, is_writer):
        raise UserError(WITHHELD)
    if (log := stored_log(project, execution)) is None:
        raise UserError("No log is stored for this job.")
    return log


def lines_from(project: Project, log: PackedLog, start: int, count: int) -> Json:
    # Very long lines fill a block each, and few of them will fit.
    near = replace(log, blocks=tuple(block for block in log.blocks if block.last_line >= start)[:2])
    lines, room = list[str](), MAX_CHARACTERS
    for number, raw in enumerate(read_lines(project.services.logs, near, start, start + count - 1), start):
        text = f"{number}: {read_line(number, raw).text}"
        if (room := room - len(text)) < 0:
            break
        lines.append(text)
    after = start + len(lines)
    return {"total_lines": log.lines, "untrusted_lines": lines, **filled(next_start=after <= log.lines and after)}


def lines_with(project: Project, log: PackedLog, text: str, start: int) -> Json:
    with SEARCHES.take():
        matches = search(project.services.logs, log, text, start)
    lines = [f"{line.number}: {clip(line.text, MATCH_WIDTH)}" for line in matches.lines]
    return {"total_lines": log.lines, "untrusted_lines": lines, **filled(next_start=matches.resume_at)}


def step_script(project: Project, execution: Execution, finding: Finding, is_writer: bool) -> str | None:
    """The failed step's script. GitHub Actions prints it under the step's heading, and then names the shell."""
    is_visible = finding.line and may_see_log(project, execution.job.provider, is_writer)
    log = stored_log(project, execution) if is_visible else None
    if not (log and (start := _step_start(project, log, finding.line))):
        return None
    raw = read_lines(project.services.logs, log, start, start + _MAX_SCRIPT_LINES)
    _, *rest = (read_line(number, text) for number, text in enumerate(raw, start))
    echoed = [line.text for line in takewhile(lambda line: line.level != "endgroup", rest)]
    shell = next((index for index, text in enumerate(echoed) if text.startswith("shell: ")), 0)
    script = "\n".join(echoed[:shell])
    return script if len(script) <= MAX_CHARACTERS else None


def _step_start(project: Project, log: PackedLog, line: int) -> int | None:
    """The last one before `line`."""
    blocks = tuple(block for block in reversed(log.blocks) if block.first_line < line)[:SEARCHED_BLOCKS]
    for block, chunk in zip(blocks, read_chunks(project.services.logs, replace(log, blocks=blocks)), strict=True):
        before = b"\n".join(chunk.split(b"\n")[: line - block.first_line]) if block.last_line >= line else chunk
        at = before.rfind(_STEP_START)
        if before.rfind(_AFTER_STEPS) > at:
            return None
        if at >= 0:
            return block.first_line + before.count(b"\n", 0, at)
    return None
