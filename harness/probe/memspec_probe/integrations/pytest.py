"""pytest keeps its own compiled tests in `__pycache__`, which must neither get rewritten code nor stand in for it."""

from .table import Integration, do_nothing, wrap

INTEGRATION = Integration(
    "pytest", "9.2", [wrap(f"_pytest.assertion.rewrite:{name}", do_nothing) for name in ("_read_pyc", "_write_pyc")]
)
