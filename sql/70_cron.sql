-- Reads cron expressions: minute, hour, day of the month, month, day of the week.

CREATE OR REPLACE FUNCTION omics_internal.cron_field(
    field text, noun text, low integer, high integer, names text[] DEFAULT '{}')
RETURNS integer[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item text;
    part text[];
    bounds integer[];
    chosen integer[];
BEGIN
    FOREACH item IN ARRAY string_to_array(field, ',') LOOP
        part := regexp_match(item, '^(?:([*])|(\w+)(?:-(\w+))?)(?:/([0-9]{1,4}))?$');
        bounds := CASE WHEN part[1] = '*' THEN ARRAY[low, high] ELSE ARRAY(
            SELECT CASE WHEN word ~ '^[0-9]{1,2}$' THEN word::integer
                        ELSE array_position(names, word) - 1 + low END
            FROM unnest(ARRAY[part[2], coalesce(part[3], CASE WHEN part[4] IS NULL
                                                         THEN part[2] ELSE high::text END)]) AS word)
        END;
        IF noun = 'day of the week' AND part[3] = 'sun' AND bounds[1] > 0 THEN
            bounds[2] := 7;
        END IF;
        IF (low <= bounds[1] AND bounds[1] <= bounds[2] AND bounds[2] <= high
            AND coalesce(part[4]::integer, 1) BETWEEN 1 AND high + 1) IS NOT TRUE THEN
            PERFORM omics_internal.fail(
                '22023', format('cron expression has "%s" as its %s', item, noun), NULL,
                format('Give * or numbers from %s to %s, with lists (1,3), ranges (1-5) and steps'
                       ' (*/2) if you like.', low, high));
        END IF;
        chosen := chosen || ARRAY(
            SELECT generate_series(bounds[1], bounds[2], coalesce(part[4]::integer, 1)));
    END LOOP;
    RETURN chosen;
END $$;

-- The first time after `after` that the expression names, on the clocks of a time zone.
CREATE OR REPLACE FUNCTION omics_internal.cron_next(cron text, zone text, after timestamptz)
RETURNS timestamptz LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    spelled CONSTANT text := lower(btrim(cron, E' \t\n'));
    fields CONSTANT text[] := regexp_split_to_array(coalesce(jsonb_object(ARRAY[
        '@hourly', '0 * * * *', '@daily', '0 0 * * *', '@midnight', '0 0 * * *',
        '@weekly', '0 0 * * 0', '@monthly', '0 0 1 * *', '@yearly', '0 0 1 1 *',
        '@annually', '0 0 1 1 *']) ->> spelled, spelled), '\s+');
    minutes integer[];
    hours integer[];
    days integer[];
    months integer[];
    weekdays integer[];
    day timestamp;
    soonest timestamptz;
BEGIN
    IF cardinality(fields) <> 5 THEN
        PERFORM omics_internal.fail(
            '22023', format('cron expression "%s" does not have five fields', cron),
            'They are minute, hour, day of the month, month and day of the week.',
            'For 03:00 every night, give ''0 3 * * *''.');
    END IF;
    minutes := omics_internal.cron_field(fields[1], 'minute', 0, 59);
    hours := omics_internal.cron_field(fields[2], 'hour', 0, 23);
    days := omics_internal.cron_field(fields[3], 'day of the month', 1, 31);
    months := omics_internal.cron_field(
        fields[4], 'month', 1, 12, '{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}');
    weekdays := omics_internal.cron_field(
        fields[5], 'day of the week', 0, 7, '{sun,mon,tue,wed,thu,fri,sat}');
    -- A 29 February falls on a given day of the week at least every 40 years.
    FOR ahead IN 0 .. 40 * 366 LOOP
        day := (after AT TIME ZONE zone)::date + ahead;
        CONTINUE WHEN extract(month FROM day) <> ALL (months);
        -- As in cron, two restricted day fields are alternatives.
        CONTINUE WHEN (extract(day FROM day) = ANY (days))::integer
                      + (ARRAY[extract(dow FROM day), extract(isodow FROM day)]::integer[]
                         && weekdays)::integer
                      < CASE WHEN fields[3] LIKE '*%' OR fields[5] LIKE '*%' THEN 2 ELSE 1 END;
        SELECT min(moment - earlier) INTO soonest
        FROM unnest(hours) AS hour, unnest(minutes) AS minute,
             timezone(zone, day + make_interval(hours => hour, mins => minute)) AS moment,
             unnest('{0, 1 hour}'::interval[]) AS earlier
        -- When clocks go back, only a job of every hour runs in both passes of the repeated one.
        WHERE moment - earlier > after
          AND (earlier = '0' OR fields[2] = '*'
               AND timezone(zone, moment - earlier) = timezone(zone, moment));
        IF soonest IS NOT NULL THEN
            RETURN soonest;
        END IF;
    END LOOP;
    PERFORM omics_internal.fail(
        '22023', format('cron expression "%s" names a day that never comes', cron), NULL,
        'Check the day of the month against the month.');
END $$;
