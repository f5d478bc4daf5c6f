-- +goose NO TRANSACTION
-- +goose Up

-- Asserted edges, each stored under both of its ends: `up` is set where `node` rests on `other`.
-- No column can say that an edge was observed. Those edges come from the runs' records.
CREATE TABLE IF NOT EXISTS edges (
    node String CODEC(ZSTD),
    up Bool,
    other String CODEC(ZSTD),
    relation LowCardinality(String),
    asserter String CODEC(ZSTD),
    by_admin Bool,
    within String CODEC(ZSTD)
) ENGINE = ReplacingMergeTree
PRIMARY KEY (node, up)
ORDER BY (node, up, other, relation, asserter, by_admin, within)
SETTINGS old_parts_lifetime = 5, cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1,
    min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 5, min_rows_to_fsync_after_merge = 1, index_granularity = 1024, fsync_after_insert = 1, fsync_part_directory = 1;
