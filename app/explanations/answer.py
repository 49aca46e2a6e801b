"""Checks a model's answer against what it was given, and makes it plain text. Pure."""

import re
from dataclasses import dataclass

from pydantic import BaseModel, Field, ValidationError

from app.explanations.lines import Line
from app.explanations.question import MAX_CITATIONS, Question
from classifiers.masking import mask_text

MAX_SENTENCE = 300
# A shorter quote would fit many lines.
MIN_QUOTE = 12

# It cannot change a verdict, but it could talk a reader out of one.
_EXCUSE = re.compile(
    r"(?i)\b(?:flak(?:y|ey|es?|iness)|intermittent\w*|transient|infra(?:structure)?|re-?run\w*|unrelated|not related"
    r"|not your fault|safe to (?:merge|ignore)|be (?:safely )?ignored)\b"
)
_IMAGE_OR_LINK = re.compile(r"!?\[([^\]]*)\]\([^)]*\)")
_TAG = re.compile(r"(?i)</?(?:a|img|picture|video|script|details|summary)\b[^>]*>")
_ADDRESS = re.compile(r"(?i)(?:\b[a-z][\w+.-]*)?://\S*|www\.\S+|\b(?:[\w-]+\.)+[a-z]{2,}/\S*")
# Other bots read a comment's source, where even code formatting would not hide `/merge` or `@bot`.
_SLASH_COMMAND = re.compile(r"(?<![^\s\"'(])/+(?=[A-Za-z][\w-]*(?![\w/-]))")


class Dropped(Exception):
    """The answer cannot be shown. The message says why, and quotes none of it."""


@dataclass(frozen=True)
class Explanation:
    """Its fields are a stored format."""

    model: str
    text: str
    # Our own copies of the lines, never the model's.
    citations: tuple[Line, ...]


class _Citation(BaseModel, extra="forbid"):
    line: str
    quote: str


class _Answer(BaseModel, extra="forbid"):
    citations: list[_Citation] = Field(max_length=MAX_CITATIONS)
    what_failed: str
    why: str


def check_answer(question: Question, reply: str, model: str) -> Explanation:
    try:
        answer = _Answer.model_validate_json(reply)
    except ValidationError:
        raise Dropped("it is cut off, or not in the form that was asked for") from None
    cited = tuple(dict.fromkeys(_cited_line(question, citation) for citation in answer.citations))
    # A compiler's bare caret supports nothing.
    if all(line.path or not any(map(str.isalnum, line.text)) for line in cited):
        raise Dropped("it cites no line of the log")
    if max(len(answer.what_failed), len(answer.why)) > MAX_SENTENCE:
        raise Dropped("it is too long")
    sentences = [plain_text(answer.what_failed), plain_text(answer.why)]
    if not all(any(map(str.isalpha, sentence)) for sentence in sentences):
        raise Dropped("a sentence is missing")
    text = " ".join(sentence if sentence.endswith((".", "!", "?")) else f"{sentence}." for sentence in sentences)
    if _EXCUSE.search(text):
        raise Dropped("it offers an excuse")
    return Explanation(model, text, cited)


def plain_text(text: str) -> str:
    """One line with no link, image, mention, bot's command or code. Whoever shows it must still escape it."""
    text = "".join(filter(str.isprintable, " ".join(text.split()))).replace("`", "")
    text = _ADDRESS.sub("(link removed)", _TAG.sub(" ", _IMAGE_OR_LINK.sub(r"\1", mask_text(text))))
    return " ".join(_SLASH_COMMAND.sub("", text).replace("@", "\N{FULLWIDTH COMMERCIAL AT}").split())


def _cited_line(question: Question, citation: _Citation) -> Line:
    if (line := question.lines.get(citation.line)) is None:
        raise Dropped("it cites a line that it was not given")
    quote, text = (" ".join(each.split()) for each in (citation.quote.removeprefix(f"{citation.line}:"), line.text))
    whole = text.lstrip("+- ") if line.path else text
    if not quote or quote not in text or len(quote) < min(MIN_QUOTE, len(whole)):
        raise Dropped("it misquotes a line")
    return line
