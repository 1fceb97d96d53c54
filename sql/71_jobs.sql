-- Scheduled jobs. A job runs only on a connection that logged in as its owner: a role that was
-- merely set can be reset by the job's own query.

CREATE OR REPLACE FUNCTION omics.schedule(
    name text, cron text, query text DEFAULT NULL, dataset text DEFAULT NULL,
    timeout text DEFAULT '1 hour', max_loss float8 DEFAULT 0.2, timezone text DEFAULT NULL)
RETURNS TABLE (name text, next_run_at timestamptz)
LANGUAGE sql VOLATILE AS 'operation jobs.schedule';
COMMENT ON FUNCTION omics.schedule IS
'Run a query at the times of a cron expression, in place of any job of yours with that name.
With dataset, a run refreshes it first, is skipped if nothing has changed, and fails if the source
has lost more than the share max_loss of its cells.';

CREATE OR REPLACE FUNCTION omics.unschedule(name text, if_exists boolean DEFAULT false)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation jobs.unschedule';
COMMENT ON FUNCTION omics.unschedule IS 'Delete a job with its history.';

CREATE OR REPLACE FUNCTION omics.pause_job(name text) RETURNS void
LANGUAGE sql VOLATILE AS 'operation jobs.pause_job';
COMMENT ON FUNCTION omics.pause_job IS 'Start no scheduled run of a job until it is resumed.';

CREATE OR REPLACE FUNCTION omics.resume_job(name text) RETURNS void
LANGUAGE sql VOLATILE AS 'operation jobs.resume_job';
COMMENT ON FUNCTION omics.resume_job IS 'Let a paused job run again, from its next time on.';

CREATE OR REPLACE VIEW omics.job_runs WITH (security_invoker) AS
SELECT r.id AS run, j.name AS job, r.status, r.started_at, r.finished_at,
       r.finished_at - r.started_at AS duration, r.error, j.owner::text
FROM omics_store.job_run AS r JOIN omics_store.job AS j ON j.id = r.job;
COMMENT ON VIEW omics.job_runs IS
'The last 100 runs of each of your jobs, and its last success: running, succeeded, skipped or failed.';

CREATE OR REPLACE VIEW omics.jobs WITH (security_invoker) AS
SELECT j.name, j.cron, j.query, j.dataset, j.paused,
       CASE WHEN NOT j.paused THEN j.next_run_at END AS next_run_at,
       last.status AS last_status, last.started_at AS last_run_at,
       j.timeout, j.max_loss, j.timezone, j.owner::text
FROM omics_store.job AS j
LEFT JOIN LATERAL (SELECT r.status, r.started_at FROM omics_store.job_run AS r
                   WHERE r.job = j.id ORDER BY r.id DESC LIMIT 1) AS last ON true;
COMMENT ON VIEW omics.jobs IS 'Your scheduled jobs.';

-- The caller's jobs, even for a role that row security lets see all.
CREATE OR REPLACE FUNCTION omics_internal.own_jobs() RETURNS bigint[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Unlike session_user, this does not follow SET SESSION AUTHORIZATION.
    login CONSTANT name := pg_get_userbyid((pg_stat_get_activity(pg_backend_pid())).usesysid);
BEGIN
    IF login IS DISTINCT FROM current_user THEN
        PERFORM omics_internal.fail(
            '42501', format('jobs of role "%s" cannot run on a connection of role "%s"',
                            current_user, login),
            'A job could take back the rights of the role that logged in.',
            format('Connect as "%s".', current_user));
    END IF;
    RETURN ARRAY(SELECT id FROM omics_store.job WHERE owner = omics_internal.caller());
END $$;

-- Closes the runs whose runner has gone, and stops the overdue ones that no alarm has stopped.
CREATE OR REPLACE FUNCTION omics_internal.watch_jobs() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own CONSTANT bigint[] := omics_internal.own_jobs();
BEGIN
    PERFORM pg_stat_clear_snapshot();
    -- A live runner takes its lock just after it has committed the row.
    PERFORM omics_internal.end_run(id, 'failed', 'its connection ended before it did') FROM (
        SELECT id FROM omics_store.job_run
        WHERE job = ANY (own) AND status = 'running'
          AND (started_at < clock_timestamp() - interval '10 s'
               OR pid NOT IN (SELECT pid FROM pg_stat_activity))
        FOR UPDATE SKIP LOCKED) AS abandoned;
    PERFORM CASE WHEN r.deadline < clock_timestamp() - interval '5 s'
                 THEN pg_terminate_backend(r.pid) ELSE pg_cancel_backend(r.pid) END
    FROM omics_store.job_run AS r JOIN pg_stat_activity AS a USING (pid)
    WHERE r.job = ANY (own) AND r.status = 'running' AND a.usename = current_user
      AND r.deadline < clock_timestamp() - interval '1 s' AND a.xact_start < r.deadline;
END $$;

-- Records the start of a run: of the job named, or else of the one that has been due longest by
-- `due_by`. NULL if there is none. Commit it, so that other runners and the user see it.
CREATE OR REPLACE FUNCTION omics_internal.claim_run(
    named text, due_by timestamptz, by_driver boolean DEFAULT false) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own CONSTANT bigint[] := omics_internal.own_jobs();
    chosen omics_store.job;
    run bigint;
BEGIN
    PERFORM omics_internal.watch_jobs();
    FOR chosen IN
        SELECT * FROM omics_store.job
        WHERE id = ANY (own) AND (name = named OR NOT paused AND next_run_at <= due_by)
        ORDER BY next_run_at, id
    LOOP
        IF named IS NULL AND NOT by_driver AND EXISTS (
            SELECT FROM omics_internal.installation, omics_internal.operation AS o
            WHERE NOT plpython
              AND (chosen.dataset IS NOT NULL
                   OR chosen.query ~* format('omics[.]%s *[(]', o.function)))
        THEN
            RAISE WARNING 'job "%" needs the driver, since this server has no PL/Python', chosen.name
                USING HINT = 'It stays due. Run: pgomics jobs run';
            CONTINUE;
        END IF;
        PERFORM FROM omics_store.job WHERE id = chosen.id AND next_run_at = chosen.next_run_at
        FOR NO KEY UPDATE SKIP LOCKED;
        -- Only a statement that begins after the lock sees the run of whoever held it last.
        CONTINUE WHEN NOT FOUND OR EXISTS (
            SELECT FROM omics_store.job_run WHERE job = chosen.id AND status = 'running');
        UPDATE omics_store.job
        SET next_run_at = CASE WHEN named IS NULL
            THEN omics_internal.cron_next(cron, timezone, clock_timestamp()) ELSE next_run_at END
        WHERE id = chosen.id;
        INSERT INTO omics_store.job_run (job, deadline)
        VALUES (chosen.id, clock_timestamp() + chosen.timeout) RETURNING id INTO run;
        RETURN run;
    END LOOP;
    IF named IS NOT NULL THEN
        PERFORM omics_internal.find('job', named, coalesce(omics_internal.caller(), ''));
        PERFORM omics_internal.fail('55006', format('job "%s" is running already', named), NULL,
                                    'omics.job_runs shows when it has ended.');
    END IF;
    RETURN NULL;
END $$;

-- Locks a claimed run for this transaction, and gives what it is to do; no row if it was called off.
CREATE OR REPLACE FUNCTION omics_internal.begin_run(run bigint)
RETURNS TABLE (query text, search_path text, refresh text, max_loss float8, deadline timestamptz)
LANGUAGE sql VOLATILE
BEGIN ATOMIC
    SELECT j.query, j.search_path,
           (SELECT d.name FROM omics_store.dataset AS d
            WHERE (d.name, d.owner) = (j.dataset, j.owner) AND d.source ->> 'kind' <> 'loaded'),
           j.max_loss, r.deadline
    FROM omics_store.job_run AS r JOIN omics_store.job AS j ON j.id = r.job
    WHERE r.id = $1 AND r.status = 'running' AND j.id = ANY (omics_internal.own_jobs())
    FOR UPDATE OF r;
END;

-- Notes what the run is about to work on, and says whether the last success worked on the same.
CREATE OR REPLACE FUNCTION omics_internal.note_inputs(run bigint) RETURNS boolean
LANGUAGE sql VOLATILE
BEGIN ATOMIC
    UPDATE omics_store.job_run AS r
    SET inputs = encode(sha256(convert_to(jsonb_build_array(
            j.query, j.search_path, omics_internal.version_of(j.dataset, NULL),
            omics_internal.annotations_by_name(j.dataset, NULL, 'genes'),
            omics_internal.annotations_by_name(j.dataset, NULL, 'samples'))::text, 'UTF8')), 'hex')
    FROM omics_store.job AS j WHERE r.id = $1 AND j.id = r.job AND j.dataset IS NOT NULL
    RETURNING r.inputs = (SELECT last.inputs FROM omics_store.job_run AS last
                          WHERE last.job = r.job AND last.status = 'succeeded'
                          ORDER BY last.id DESC LIMIT 1);
END;

CREATE OR REPLACE FUNCTION omics_internal.end_run(run bigint, status text, error text) RETURNS void
LANGUAGE sql VOLATILE
BEGIN ATOMIC
    UPDATE omics_store.job_run AS r
    SET status = $2, finished_at = clock_timestamp(),
        error = CASE WHEN $2 = 'failed' AND r.deadline <= clock_timestamp()
                     THEN 'the run passed its timeout' ELSE left($3, 4000) END
    WHERE r.id = $1;
    DELETE FROM omics_store.job_run AS r USING omics_store.job_run AS ended
    WHERE ended.id = $1 AND r.job = ended.job
      AND r.id <= (SELECT id FROM omics_store.job_run WHERE job = ended.job
                   ORDER BY id DESC OFFSET 100 LIMIT 1)
      AND r.id IS DISTINCT FROM (SELECT max(id) FROM omics_store.job_run AS good
                                 WHERE good.job = ended.job AND good.status = 'succeeded');
END;

-- The query sees the search_path that it was scheduled under.
CREATE OR REPLACE FUNCTION omics_internal.run_query(query text, path text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF query IS NOT NULL THEN
        PERFORM set_config('search_path', path, true);
        EXECUTE query;
        -- Either would otherwise break the record of the run, and with it the runs that follow.
        SET CONSTRAINTS ALL IMMEDIATE;
        SET ROLE NONE;
    END IF;
END $$;

-- Carries out a claimed run, all or nothing. False if the user cancelled it.
CREATE OR REPLACE FUNCTION omics_internal.perform_run(run bigint, force boolean) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    task record;
    detail text;
BEGIN
    SELECT * INTO task FROM omics_internal.begin_run(run);
    IF NOT FOUND THEN
        RETURN true;
    END IF;
    BEGIN
        PERFORM omics_internal.set_alarm(extract(epoch FROM task.deadline));
        IF task.refresh IS NOT NULL THEN
            PERFORM omics_internal.run_query(
                format('SELECT omics.refresh_dataset(%L, max_loss => %s)',
                       task.refresh, task.max_loss), task.search_path);
        END IF;
        IF omics_internal.note_inputs(run) AND NOT force THEN
            PERFORM omics_internal.end_run(run, 'skipped', NULL);
        ELSE
            PERFORM omics_internal.run_query(task.query, task.search_path);
            PERFORM omics_internal.end_run(run, 'succeeded', NULL);
        END IF;
        PERFORM omics_internal.set_alarm(NULL);
        RETURN true;
    EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
        PERFORM omics_internal.set_alarm(NULL);
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        PERFORM omics_internal.end_run(
            run, 'failed', concat_ws(E'\n', SQLERRM, nullif(detail, '')));
        RETURN SQLSTATE <> '57014' OR task.deadline <= clock_timestamp();
    END;
END $$;

CREATE OR REPLACE FUNCTION omics.run_job(name text, force boolean DEFAULT false)
RETURNS TABLE (run bigint, job text, status text, error text)
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    claimed CONSTANT bigint := omics_internal.claim_run(coalesce(name, ''), NULL);
BEGIN
    IF NOT omics_internal.perform_run(claimed, coalesce(force, false)) THEN
        RAISE query_canceled USING MESSAGE = 'the run was cancelled';
    END IF;
    RETURN QUERY SELECT r.run, r.job, r.status, r.error FROM omics.job_runs AS r WHERE r.run = claimed;
END $$;
COMMENT ON FUNCTION omics.run_job IS
'Run a job now, in your transaction, even if it is paused. With force, even if nothing has changed.';

-- A procedure that commits cannot pin its search_path, so this one qualifies every name.
CREATE OR REPLACE PROCEDURE omics.run_jobs() LANGUAGE plpgsql AS $$
DECLARE
    began CONSTANT pg_catalog.timestamptz := pg_catalog.clock_timestamp();
    run pg_catalog.int8;
    go_on pg_catalog.bool;
BEGIN
    LOOP
        run := omics_internal.claim_run(NULL, began);
        COMMIT;
        EXIT WHEN run IS NULL;
        go_on := omics_internal.perform_run(run, false);
        COMMIT;
        IF NOT go_on THEN
            RAISE query_canceled USING MESSAGE = 'the run was cancelled';
        END IF;
    END LOOP;
END $$;
COMMENT ON PROCEDURE omics.run_jobs IS
'Run the due jobs of the role that logged in, each in a transaction of its own.';
