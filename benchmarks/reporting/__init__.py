"""Turns results into ratios, tables, verdicts and the page of figures."""
