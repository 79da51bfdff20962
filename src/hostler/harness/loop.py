"""The built-in loop: run the calls, take new messages, ask the model, and repeat."""

from typing import Literal

from hostler.core.context import SessionContext, TurnFailed
from hostler.core.records import Notice, Reminder
from hostler.core.specs import Session, Toolset
from hostler.harness.transcript import Transcript

MAX_STEPS = 10_000
MAX_CONTINUATIONS = 3

SANDBOX_NOTE = (
    "Your tools work in an isolated Linux sandbox with no network. The working directory is "
    "/workspace, and files there last for the whole session."
)
CONTINUE = "Your reply reached the output limit and was cut off. Go on from where it stopped."
SPEAK_UP = "Your reply was empty. Call a tool, or give your answer."


class BuiltinHarness:
    def __init__(self) -> None:
        self._transcript = Transcript()

    async def run(self, context: SessionContext) -> Literal["completed", "refused"]:
        transcript = self._transcript
        while await context.run_calls():
            context.take_messages()
            transcript.extend(await context.read())
            if transcript.wants_reply:
                if context.state.steps >= MAX_STEPS:
                    raise TurnFailed(
                        "step_limit",
                        f"The turn stopped after {MAX_STEPS:,} steps. Send a message to go on.",
                    )
                system = _system_prompt(context.session)
                await context.call_model(transcript.conversation(system, context.tools))
            elif transcript.stop == "refusal":
                return "refused"
            elif not self._remind(context):
                break
        return "completed"

    def _remind(self, context: SessionContext) -> bool:
        """Ask for more if the model stopped short of an answer."""
        transcript = self._transcript
        if transcript.stop == "length":
            if transcript.reminders >= MAX_CONTINUATIONS:
                raise TurnFailed(
                    "output_limit",
                    "The model kept reaching its output limit before it finished. "
                    "Raise max_tokens on its card, or ask for less at once.",
                )
            context.append(Reminder(text=CONTINUE))
            return True
        if transcript.said_nothing:
            if not transcript.reminders:
                context.append(Reminder(text=SPEAK_UP))
                return True
            context.append(Notice(code="empty_reply", message="The model gave no answer."))
        return False


def _system_prompt(session: Session) -> str:
    own = session.agent.spec.system or ""
    has_sandbox = session.environment and any(
        isinstance(tool, Toolset) for tool in session.agent.spec.tools
    )
    return f"{own}\n\n{SANDBOX_NOTE}".strip() if has_sandbox else own
