"""Runs the analyses of a report, and keeps the SQL that repeats each."""

from pgomics.client.survey.analyses import survey

__all__ = ["survey"]
