-- +goose NO TRANSACTION
-- +goose Up

-- The sorting key makes a resent span one row. It holds the sender, the run and
-- the effects, so that nobody replaces another's span or takes an effect back.
-- Among copies, precedence keeps the one that came first.
-- No partition or key depends on start, which is the sender's word.
-- Each merge of a row costs about as much as its insert, so parts are merged by the dozen.
CREATE TABLE IF NOT EXISTS spans (
    trace_id   FixedString(16) CODEC(ZSTD(1)),
    span_id    UInt64 CODEC(NONE),
    parent_id  UInt64 CODEC(ZSTD(1)),
    sender     LowCardinality(String),
    run        String CODEC(ZSTD(1)),
    effects    Array(String) CODEC(ZSTD(1)),
    name       LowCardinality(String) CODEC(ZSTD(1)),
    service    LowCardinality(String),
    start      DateTime64(9, 'UTC') CODEC(Delta, ZSTD(1)),
    nanos      Int64 CODEC(T64, ZSTD(1)),
    error      Bool,
    attributes String CODEC(LZ4),
    resource   LowCardinality(String) CODEC(ZSTD(1)),
    received   DateTime64(3, 'UTC') DEFAULT now64(3) CODEC(ZSTD(1)),
    precedence UInt64 MATERIALIZED bitNot(toUInt64(toUnixTimestamp64Milli(received))) CODEC(ZSTD(1)),
    INDEX by_run run TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(precedence)
PRIMARY KEY trace_id
ORDER BY (trace_id, span_id, sender, run, effects)
SETTINGS old_parts_lifetime = 5, cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1,
    merge_selector_base = 40,
    min_rows_to_fsync_after_merge = 1, index_granularity = 2048, fsync_after_insert = 1, fsync_part_directory = 1;
