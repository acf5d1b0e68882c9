"""Python's own library."""

from ..core import journal
from .table import Integration, wrap

INTEGRATION = Integration("python", "3.11", [wrap("multiprocessing.process:BaseProcess.run", journal.run_process)])
