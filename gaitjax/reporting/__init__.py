"""Run folders → tables, plots and one HTML page."""

from gaitjax.reporting.page import report

__all__ = ["report"]
