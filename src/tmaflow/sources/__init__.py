"""Bytes to reports: captures, CAT062, tables and feeds."""
