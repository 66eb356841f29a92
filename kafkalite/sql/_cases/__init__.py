"""`kl-sql test`: runs statements on the test driver, and compares what their queries write."""

from kafkalite.sql._cases.model import Case, read_cases
from kafkalite.sql._cases.runner import run_case

__all__ = ["Case", "read_cases", "run_case"]
