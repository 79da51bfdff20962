from tests.openai_model.conftest import agents, begin  # noqa: F401
