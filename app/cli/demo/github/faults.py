"""Ways for the stand-in to misbehave on request."""

import re
import threading
from dataclasses import dataclass, field


@dataclass
class Fault:
    method: str
    # A regular expression, searched in the path.
    path: str
    # None answers as usual, which suits `hold` and `cut`. 0 closes the connection without an answer.
    status: int | None = 502
    message: str = "Server Error"
    headers: dict[str, str] = field(default_factory=dict)
    times: int = 1
    # The request takes effect although its answer says otherwise.
    takes_effect: bool = False
    # The answer stops halfway.
    cut: bool = False
    # The answer waits for `release`.
    hold: bool = False
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)

    def claims(self, method: str, path: str) -> bool:
        if self.times > 0 and method == self.method and re.search(self.path, path):
            self.times -= 1
            return True
        return False
