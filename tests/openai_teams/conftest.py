from tests.api.openai.conftest import new_talk, sessions, talk

__all__ = ["new_talk", "sessions", "talk"]
