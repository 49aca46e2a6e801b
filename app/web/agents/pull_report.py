"""What `citriage pr` prints, whether it works alone or asks the service."""

from app.bot.comment import comment_body
from app.triage.stored_verdicts import verdict_history
from app.web.agents.compact_json import Include, Json
from app.web.agents.first_answer import first_answer
from app.web.agents.outcome import Triage
from app.web.api.schemas import CommitOut


def pull_report(triage: Triage, include: Include) -> Json:
    project, report = triage.project, first_answer(triage)
    if include == "comment":
        report["untrusted_comment"] = comment_body(project, triage.summary, with_commands=False)
    elif include == "jobs":
        with project.read() as session:
            history = verdict_history(project, session, triage.assessment.subject)
        report["untrusted_jobs"] = CommitOut.of(triage.assessment, triage.summary, history).model_dump(mode="json")[
            "jobs"
        ]
    return report
