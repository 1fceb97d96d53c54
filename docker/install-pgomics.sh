#!/bin/sh
PGHOST=/var/run/postgresql PGUSER="$POSTGRES_USER" PGDATABASE="$POSTGRES_DB" \
    pgomics install --url postgresql://
