"""Scripts for an agent and its graders, who all see the same rubric."""

import json
import re

from tests.support.chat import of_type
from tests.support.model import Reply, system_in, user_texts_in

RUBRIC = "- a.txt says good"
END = "span.outcome_evaluation_end"


def verdict(result, explanation="Because.", **reply):
    return Reply(json.dumps({"explanation": explanation, "result": result}), **reply)


def define(description, rubric=RUBRIC, **fields):
    rubric = {"type": "text", "content": rubric} if isinstance(rubric, str) else rubric
    return {"type": "user.define_outcome", "description": description, "rubric": rubric, **fields}


def results(events):
    return [(event.iteration, event.result) for event in of_type(events, END)]


def heard(request):
    return "\n".join(user_texts_in(request))


class Graded:
    """Each of `graders` is one evaluation's answer, or its list of answers."""

    def __init__(self, model, agent, *graders):
        self.asked, self.grading = [], []
        self._agent, self._graders, self._tags = agent, graders, []
        self.script = model.play(self._answer)
        self.prompt = self.script.prompt

    def _answer(self, request):
        answers = self._agent
        if system_in(request).startswith("You grade"):
            if (tag := re.search("work-[0-9a-f]{8}", heard(request))[0]) not in self._tags:
                self._tags.append(tag)
            answers = self._graders[self._tags.index(tag)]
            answers = answers if isinstance(answers, list) else [answers]
            self.grading.append(request)
        else:
            self.asked.append(request)
        step = sum(message["role"] == "assistant" for message in request["messages"])
        return answers[min(step, len(answers) - 1)]
