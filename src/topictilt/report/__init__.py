"""The HTML report and its figures. It draws the tables it is given, and computes no statistics."""

from topictilt.report.export import chart, save_chart
from topictilt.report.figures import CHARTS
from topictilt.report.page import notebook_html, render_report

__all__ = ["CHARTS", "chart", "notebook_html", "render_report", "save_chart"]
