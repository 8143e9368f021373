import pytest

pytest.register_assert_rewrite("repair.fixtures")

from repair.fixtures import budget_watch, repair_lab, step_watch  # noqa: E402, F401
