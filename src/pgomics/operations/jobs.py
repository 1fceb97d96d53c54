"""Schedules jobs. Running them is plain SQL, in `sql/71_jobs.sql`."""

from pgomics.errors import InvalidArgument, InvalidData, PermissionDenied
from pgomics.operations.arguments import Fraction, operation
from pgomics.operations.batches import Batches, one_row
from pgomics.operations.database import Database
from pgomics.operations.limits import check_names
from pgomics.operations.matrix import open_matrix
from pgomics.operations.owned_names import drop_own, enrol, lock_own

# pg_cron never runs an entry twice at once, so timeouts need one of their own.
PG_CRON_ENTRIES = {
    "pgomics: run jobs": "CALL omics.run_jobs()",
    "pgomics: watch jobs": "SELECT omics_internal.watch_jobs()",
}


@operation
def schedule(
    db: Database,
    *,
    name: str,
    cron: str,
    query: str | None,
    dataset: str | None,
    timeout: str,
    max_loss: Fraction,
    timezone: str | None,
) -> Batches:
    check_names("job", [name])
    query = query if query and query.strip() else None
    if dataset is not None:
        open_matrix(db, dataset)
    elif query is None:
        raise InvalidArgument("a job needs a query to run or a dataset to refresh")
    _check_timeout(db, timeout)
    if not db.query("SELECT 1 FROM pg_roles WHERE rolname = current_user AND rolcanlogin"):
        raise PermissionDenied(
            f'role "{db.user}" cannot log in, so its jobs could never run',
            hint="Schedule the job as a role that can.",
        )
    enrol(db, db.user)
    (job,) = db.execute(
        """INSERT INTO omics_store.job AS job
               (name, cron, query, dataset, timeout, max_loss, search_path, timezone, next_run_at)
           SELECT $1, $2, $3, $4, $5::interval, $6, $7, zone,
                  omics_internal.cron_next($2, zone, clock_timestamp())
           FROM coalesce($8, current_setting('TimeZone')) AS zone
           ON CONFLICT (name, owner) DO UPDATE
           SET (cron, query, dataset, timeout, max_loss, search_path, timezone, next_run_at, paused)
             = (excluded.cron, excluded.query, excluded.dataset, excluded.timeout,
                excluded.max_loss, excluded.search_path, excluded.timezone, excluded.next_run_at,
                false)
           RETURNING to_json(next_run_at) #>> '{}' AS next_run_at, job.xmax <> '0' AS replaced""",
        *(name, cron, query, dataset, timeout, max_loss, db.caller_search_path, timezone),
    )
    if job["replaced"]:
        db.notice(f'replaced job "{name}"')
    _update_pg_cron(db)
    yield one_row(name=name, next_run_at=job["next_run_at"])


@operation
def unschedule(db: Database, *, name: str, if_exists: bool) -> None:
    drop_own(db, "job", name, if_exists=if_exists)
    _update_pg_cron(db)


@operation
def pause_job(db: Database, *, name: str) -> None:
    db.execute("UPDATE omics_store.job SET paused = true WHERE id = $1", lock_own(db, "job", name))


@operation
def resume_job(db: Database, *, name: str) -> None:
    db.execute(
        """UPDATE omics_store.job
           SET paused = false,
               next_run_at = omics_internal.cron_next(cron, timezone, clock_timestamp())
           WHERE id = $1 AND paused""",
        lock_own(db, "job", name),
    )
    _update_pg_cron(db)


def _check_timeout(db: Database, timeout: str) -> None:
    try:
        with db.savepoint():
            valid = db.query("SELECT 1 WHERE $1::interval BETWEEN '1 s' AND '24 days'", timeout)
    except InvalidData:
        valid = []
    if not valid:
        raise InvalidArgument(
            f'timeout must be from a second to 24 days, not "{timeout}"',
            hint="Give it with a unit, such as '30 s' or '2 hours'.",
        )


def _update_pg_cron(db: Database) -> None:
    """Where pg_cron is in this database, it calls on a role for as long as that has jobs."""
    found = db.query(
        """SELECT has_schema_privilege('cron', 'USAGE') AS usable
           FROM pg_extension WHERE extname = 'pg_cron'"""
    )
    if not found:
        return
    has_jobs = db.execute("SELECT 1 FROM omics_store.job WHERE owner = current_user LIMIT 1")
    if not found[0]["usable"]:
        if has_jobs:
            db.notice(
                f'pg_cron will not run the jobs of role "{db.user}"',
                hint="Have an administrator run pgomics install again, and schedule the job again.",
            )
        return
    for entry, command in PG_CRON_ENTRIES.items():
        if has_jobs:
            db.execute("SELECT cron.schedule($1, '* * * * *', $2)", entry, command)
        else:
            db.execute(
                """SELECT cron.unschedule(jobid) FROM cron.job
                   WHERE jobname = $1 AND username = current_user""",
                entry,
            )
