"""A session's other threads, from its stream: what to call them, and what they wait for."""

from collections import Counter

from hostler.cli.text import Json, one_line


class Crew:
    def __init__(self, session: Json) -> None:
        self._names: dict[str, str] = {}
        self._waiting: dict[str, list[str]] = {}
        self._counts: Counter[str] = Counter()
        self._steps: set[str] = set()
        self._plan: list[Json] = []
        self._name_steps(session["plan"])
        for thread in session["threads"]:
            self._name(thread["id"], thread["name"])

    @property
    def waiting_on(self) -> list[str]:
        """Calls that wait while others may work on. A lone thread's session says this itself."""
        return [id for ids in self._waiting.values() for id in ids] if self._names else []

    def answered(self, call_id: str) -> None:
        for thread, ids in self._waiting.items():
            self._waiting[thread] = [id for id in ids if id != call_id]

    def take(self, record: Json) -> Json:
        """Adds `who` to a child's record, `peer` to mail, and `changed` to a plan that moves on."""
        thread = record["thread"]
        match record["type"]:
            case "thread_opened":
                self._name(record["id"], record["agent"]["spec"]["name"])
            case "status":
                self._waiting[thread] = record["standing"]["waiting_on"]
            case "approval" | "tool_result":
                self.answered(record["call_id"])
            case "rewound":
                self._waiting.clear()
            case "message_sent":
                peer = self._name(record["to"], record["to_name"])
                record = record | {"peer": peer, "to_step": record["to"] in self._steps}
            case "message_received":
                record = record | {"peer": self._name(record["sender"], record["sender_name"])}
            case "plan" if thread == "main":
                record = self._follow_plan(record)
        return record if thread == "main" else record | {"who": self._name(thread, None)}

    def _follow_plan(self, record: Json) -> Json:
        old, self._plan = self._plan, record["steps"]
        self._name_steps(self._plan)
        ids = [(step.get("id"), step["step"]) for step in self._plan]
        if ids != [(step.get("id", ""), step["step"]) for step in old]:
            return record
        return record | {"changed": [step for step in self._plan if step not in old]}

    def _name_steps(self, plan: list[Json]) -> None:
        for step in plan:
            if thread := step.get("thread"):
                self._names[thread] = one_line(step["id"])
                self._steps.add(thread)

    def _name(self, thread: str, agent: str | None) -> str:
        if thread != "main" and thread not in self._names:
            self._counts[name := one_line(agent or "thread", 40)] += 1
            self._names[thread] = f"{name} {n}" if (n := self._counts[name]) > 1 else name
        return self._names.get(thread, "main")
