"""An item of evidence: one sentence and a link. The sentences are in evidence.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

_SENTENCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Evidence:
    kind: str
    # Plain text, with `backticks` around code.
    text: str
    url: str

    @property
    def quotes_the_log(self) -> bool:
        """A probe's note repeats what it was asked, which came from the log."""
        return self.kind.startswith(("probe_", "replay_", "base_differ"))


def say(kind: str, url: str, **facts: object) -> Evidence:
    plain = {name: str(value).replace("`", "'") for name, value in facts.items()}
    return Evidence(kind, _SENTENCES[kind].format(**plain), url)
