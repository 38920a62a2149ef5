"""How the scripted user responds when the host asks a question or wants a tool call approved."""

from collections.abc import Sequence

from msgspec import Struct

FREE_TEXT = "Go ahead."


class Option(Struct):
    label: str


class Question(Struct):
    id: str
    question: str = ""
    options: list[Option] | None = None


class Choice(Struct, omit_defaults=True):
    id: str
    selected: list[str]
    custom: str | None = None


class FakeUser:
    """If `is_present` is false, every answer is None, and the host falls back to its own prompts."""

    def __init__(self, transcript: list[str], *, is_present: bool) -> None:
        self.is_present = is_present
        self.approves = False
        """Off by default, because an approved tool call really runs."""
        self.answers: list[str] = []
        """For the next questions. When they run out, the first option is chosen."""
        self._transcript = transcript

    def answer_approval(self, tool: str) -> str | None:
        if not self.is_present:
            return None
        self._transcript.append(f"  the user {'approves' if self.approves else 'rejects'} the call of {tool}")
        return "allowed-once" if self.approves else "rejected"

    def answer_questions(self, questions: Sequence[Question]) -> dict[str, list[Choice]] | None:
        return {"answers": [self._answer_question(question) for question in questions]} if self.is_present else None

    def _answer_question(self, question: Question) -> Choice:
        labels = [option.label for option in question.options or ()]
        answer = self.answers.pop(0) if self.answers else next(iter(labels), FREE_TEXT)
        self._transcript.append(f'  asked "{question.question}", the user answers "{answer}"')
        return Choice(question.id, [answer]) if answer in labels else Choice(question.id, [], answer)
