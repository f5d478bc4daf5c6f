-- +goose NO TRANSACTION
-- +goose Up

-- One row for each revision of a run. `record` is the whole run. The other columns repeat parts of it, for filters.
-- Ordered by opening, so new parts barely overlap old ones and FINAL stays cheap.
CREATE TABLE IF NOT EXISTS runs (
    position UInt64 CODEC(Delta, ZSTD),
    revision UInt64 CODEC(ZSTD),
    id UUID,
    contract LowCardinality(String),
    contract_digest LowCardinality(String),
    family LowCardinality(String),
    key String CODEC(ZSTD),
    versions Map(LowCardinality(String), LowCardinality(String)),
    agent LowCardinality(String),
    opened_by LowCardinality(String),
    opened_at DateTime64(6, 'UTC') CODEC(Delta, ZSTD),
    state LowCardinality(String),
    claim_status LowCardinality(String),
    verdict LowCardinality(String),
    reasons Array(LowCardinality(String)),
    rereading Bool,
    pile LowCardinality(String),
    unlabelled Bool,
    lot UInt32,
    erasure UInt64 CODEC(ZSTD),
    registration UInt32 CODEC(ZSTD),
    ordinal UInt64 CODEC(ZSTD),
    counts_as LowCardinality(String),
    record String CODEC(ZSTD),
    INDEX by_erasure erasure TYPE minmax GRANULARITY 1,
    INDEX by_key key TYPE bloom_filter(0.001) GRANULARITY 32,
    INDEX by_version mapValues(versions) TYPE bloom_filter(0.001) GRANULARITY 32,
    INDEX by_opening opened_at TYPE minmax GRANULARITY 32,
    INDEX by_unlabelled unlabelled TYPE minmax GRANULARITY 32,
    INDEX by_lot lot TYPE minmax GRANULARITY 1
) ENGINE = ReplacingMergeTree(revision)
ORDER BY position
-- Erased content stays on disk for as long as a replaced part does, and by default the clean-up may sleep for minutes.
SETTINGS old_parts_lifetime = 5, cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1,
    min_rows_to_fsync_after_merge = 1, index_granularity = 256, fsync_after_insert = 1, fsync_part_directory = 1;

-- Finds a run's position from any 16 bytes that it is known by, such as its id or its trace's.
CREATE TABLE IF NOT EXISTS run_handles (
    handle UUID,
    position UInt64
) ENGINE = ReplacingMergeTree
ORDER BY (handle, position)
SETTINGS index_granularity = 256, min_compress_block_size = 8192, fsync_after_insert = 1, fsync_part_directory = 1;

-- Finds the runs that a shared node of the lineage graph leads to, such as a version, a source or a parent.
CREATE TABLE IF NOT EXISTS run_links (
    node String CODEC(ZSTD),
    position UInt64 CODEC(Delta, ZSTD)
) ENGINE = ReplacingMergeTree
ORDER BY (node, position)
SETTINGS old_parts_lifetime = 5, cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1,
    min_rows_to_fsync_after_merge = 1, index_granularity = 256, min_compress_block_size = 8192, fsync_after_insert = 1, fsync_part_directory = 1;

-- The signed records, in log order.
CREATE TABLE IF NOT EXISTS log (
    leaf UInt64 CODEC(Delta, ZSTD),
    kind LowCardinality(String),
    run_position UInt64 CODEC(Delta, ZSTD),
    registration LowCardinality(String),
    hashes String CODEC(NONE),
    bundle String CODEC(ZSTD),
    INDEX by_registration registration TYPE bloom_filter(0.001) GRANULARITY 32
) ENGINE = ReplacingMergeTree
ORDER BY leaf
SETTINGS index_granularity = 256, fsync_after_insert = 1, fsync_part_directory = 1;

-- The writer's small state: contracts, tokens, tallies, counters, and the watermark of the projection.
CREATE TABLE IF NOT EXISTS entries (
    kind LowCardinality(String),
    key String,
    journal_position UInt64,
    body String CODEC(ZSTD)
) ENGINE = ReplacingMergeTree(journal_position)
ORDER BY (kind, key)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- Evidence too large to stay inside its run's record, in parts that fit a NATS message.
CREATE TABLE IF NOT EXISTS evidence (
    run UUID,
    digest String,
    part UInt16,
    data String CODEC(ZSTD)
) ENGINE = ReplacingMergeTree
ORDER BY (run, digest, part)
SETTINGS old_parts_lifetime = 5, cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1,
    min_rows_to_fsync_after_merge = 1, index_granularity = 16, merge_max_block_size = 16, fsync_after_insert = 1, fsync_part_directory = 1;
