-- +goose NO TRANSACTION
-- +goose Up

-- The empty table stays, so that this is harmless when repeated.
RENAME TABLE IF EXISTS edges TO edges_v1;

-- Asserted edges, each stored under both of its ends: `up` is set where `node` rests on `other`.
-- No column can say that an edge was observed. Those edges come from the runs' records.
-- A step is on its trace's shelf, so one read gives all that a trace declared. Any other node has a shelf to itself.
-- That read takes a granule from each part, and seeks in each file, so granules are small, files few, and parts merged early.
CREATE TABLE IF NOT EXISTS edges (
    node String CODEC(LZ4),
    up Bool,
    other String CODEC(LZ4),
    relation String CODEC(LZ4),
    asserter String CODEC(LZ4),
    by_admin Bool,
    within String CODEC(LZ4),
    shelf String MATERIALIZED if(startsWith(node, 'step:'), concat('trace:', splitByChar('/', node)[2]), node) CODEC(LZ4)
) ENGINE = ReplacingMergeTree
PRIMARY KEY shelf
ORDER BY (shelf, node, up, other, relation, asserter, by_admin, within)
SETTINGS old_parts_lifetime = 5, cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1,
    merge_selector_base = 2, string_serialization_version = 'single_stream',
    min_rows_to_fsync_after_merge = 1, index_granularity = 64, min_compress_block_size = 2048, fsync_after_insert = 1, fsync_part_directory = 1;

INSERT INTO edges (node, up, other, relation, asserter, by_admin, within)
SELECT node, up, other, relation, asserter, by_admin, within FROM edges_v1
SETTINGS max_threads = 1, max_insert_threads = 1, max_block_size = 2048, min_insert_block_size_bytes = 33554432, max_execution_time = 0;

TRUNCATE TABLE edges_v1;
