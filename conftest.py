import pytest

pytest_plugins = ["pytest_llmtrace.plugin"]
pytest.register_assert_rewrite("support")
