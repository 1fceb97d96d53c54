"""Runs the analyses of a report, and keeps the SQL that repeats each."""

from pgomics.client.survey.analyses import surveying

__all__ = ["surveying"]
