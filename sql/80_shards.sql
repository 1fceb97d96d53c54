-- Spreading datasets over other servers.

CREATE OR REPLACE FUNCTION omics.add_shard(name text, url text, replace boolean DEFAULT false)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation shards.registry.add_shard';
COMMENT ON FUNCTION omics.add_shard IS
'For a superuser: register a server that has pgomics installed. replace changes its address.';

CREATE OR REPLACE FUNCTION omics.drop_shard(name text)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation shards.registry.drop_shard';
COMMENT ON FUNCTION omics.drop_shard IS 'For a superuser: forget a shard that no dataset uses.';

CREATE OR REPLACE VIEW omics.shards WITH (security_invoker) AS
SELECT s.name, address.options ->> 'host' AS host, address.options ->> 'port' AS port,
       address.options ->> 'dbname' AS database,
       (SELECT count(*) FROM omics_internal.placement AS p JOIN omics_store.dataset USING (version)
        WHERE s.id = ANY (p.shards) AND p.retired_by IS NULL) AS n_datasets
FROM omics_internal.shard AS s,
LATERAL (SELECT jsonb_object_agg(o.option_name, o.option_value)
         FROM pg_foreign_server AS f, pg_options_to_table(f.srvoptions) AS o
         WHERE f.srvname = 'pgomics_shard_' || s.id) AS address (options);
COMMENT ON VIEW omics.shards IS 'The registered shards. n_datasets counts those that you can see.';

CREATE OR REPLACE FUNCTION omics.distribute_dataset(dataset text)
RETURNS TABLE (shard text, n_genes integer)
LANGUAGE sql VOLATILE AS 'operation shards.moving.distribute_dataset';
COMMENT ON FUNCTION omics.distribute_dataset IS
'Move a dataset''s cells to the shards, dealing its genes out evenly. The same calls work on it.';

CREATE OR REPLACE FUNCTION omics.gather_dataset(dataset text)
RETURNS void
LANGUAGE sql VOLATILE AS 'operation shards.moving.gather_dataset';
COMMENT ON FUNCTION omics.gather_dataset IS 'Bring a dataset''s cells back from the shards.';

CREATE OR REPLACE FUNCTION omics.sweep_shards()
RETURNS TABLE (shard text, n_parts integer, error text)
LANGUAGE sql VOLATILE AS 'operation shards.moving.sweep_shards';
COMMENT ON FUNCTION omics.sweep_shards IS
'Delete what no dataset needs any more from each shard. error says why one could not be swept.';
