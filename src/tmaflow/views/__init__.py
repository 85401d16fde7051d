"""The pages: a study's report, and the live picture. Each is one file that needs no other."""

from tmaflow.views.page import live_page
from tmaflow.views.report import report_page

__all__ = ["live_page", "report_page"]
