-- +goose NO TRANSACTION
-- +goose Up

-- Asserted edges, each stored under both of its ends: `up` is set where `node` rests on `other`.
-- No column can say that an edge was observed. Those edges come from the runs' records.
-- A walk reads a granule for each node, so granules and compressed blocks are small. The filter spares it the parts without the node.
-- Each node is still sought in every part's index, so parts are merged early.
CREATE TABLE IF NOT EXISTS edges (
    node String CODEC(ZSTD),
    up Bool,
    other String CODEC(ZSTD),
    relation LowCardinality(String),
    asserter String CODEC(ZSTD),
    by_admin Bool,
    within String CODEC(ZSTD),
    INDEX by_node node TYPE bloom_filter(0.01) GRANULARITY 1
) ENGINE = ReplacingMergeTree
PRIMARY KEY (node, up)
ORDER BY (node, up, other, relation, asserter, by_admin, within)
SETTINGS old_parts_lifetime = 5, cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1,
    merge_selector_base = 2,
    min_rows_to_fsync_after_merge = 1, index_granularity = 256, min_compress_block_size = 8192, fsync_after_insert = 1, fsync_part_directory = 1;
