"""Scheduled jobs from Python."""

import pandas as pd

from pgomics.client.base import Handle
from pgomics.client.job_runner import run_due, run_named


class JobMethods(Handle):
    def schedule(
        self,
        name: str,
        cron: str,
        query: str | None = None,
        dataset: str | None = None,
        timeout: str = "1 hour",
        max_loss: float = 0.2,
        timezone: str | None = None,
    ) -> pd.DataFrame:
        """Run a query on a schedule, in place of any job of yours with that name.

        Args:
            name: The job.
            cron: Minute, hour, day of the month, month and day of the week, such as "0 3 * * *".
            query: One or more SQL statements, which run in one transaction.
            dataset: Refresh this dataset first, and skip the query if nothing has changed.
            timeout: Cancel a run that takes longer.
            max_loss: Fail if the dataset's source has lost more than this share of its cells.
            timezone: Whose clocks the times are on; by default the connection's.
        """
        return self._call("schedule", locals())

    def unschedule(self, name: str, if_exists: bool = False) -> None:
        """Delete a job with its history."""
        self._call("unschedule", locals())

    def pause_job(self, name: str) -> None:
        """Start no scheduled run of a job until it is resumed."""
        self._call("pause_job", locals())

    def resume_job(self, name: str) -> None:
        """Let a paused job run again, from its next time on."""
        self._call("resume_job", locals())

    def run_job(self, name: str, force: bool = False) -> pd.DataFrame:
        """Run a job now, even if it is paused, and give its row of `job_runs`.

        Args:
            name: The job.
            force: Run its query even if its dataset has not changed.
        """
        return self._runs([run_named(self._session, name, force=force)])

    def run_jobs(self) -> pd.DataFrame:
        """Run your due jobs, each in a transaction of its own, and give their `job_runs`."""
        return self._runs(run_due(self._session))

    def jobs(self) -> pd.DataFrame:
        """Your scheduled jobs."""
        return self._session.sql("SELECT * FROM omics.jobs ORDER BY name, owner", None)

    def job_runs(self, name: str | None = None) -> pd.DataFrame:
        """The recent runs of your jobs, oldest first.

        Args:
            name: Only those of this job.
        """
        query = "SELECT * FROM omics.job_runs WHERE job = coalesce(%s, job) ORDER BY run"
        return self._session.sql(query, [name])

    def _runs(self, runs: list[int]) -> pd.DataFrame:
        query = "SELECT * FROM omics.job_runs WHERE run = ANY (%s::bigint[]) ORDER BY run"
        return self._session.sql(query, [runs])
