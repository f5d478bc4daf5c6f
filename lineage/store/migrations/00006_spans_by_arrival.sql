-- +goose NO TRANSACTION
-- +goose Up

-- The store moves these rows to the new table, a step at a time, before it is used. The empty table stays, so that this is harmless when repeated.
RENAME TABLE IF EXISTS spans TO spans_v1;

-- Spans in the order of their arrival, so that an insert sorts nothing and a day expires by dropping its parts.
-- No partition or key depends on start, which is the sender's word. A span that is sent again is stored again, and reads take the first copy.
-- An erasure rewrites the parts that have the run's spans, so none grows past 1 GiB. Parts are merged by the dozen, as each merge writes every row again.
-- A merge holds a granule of each part, so granules are small in bytes too.
-- Inserts give the models that a span names; the default works them out for the spans that are moved.
CREATE TABLE IF NOT EXISTS spans (
    trace_id   FixedString(16) CODEC(LZ4),
    span_id    UInt64 CODEC(NONE),
    parent_id  UInt64 CODEC(LZ4),
    sender     LowCardinality(String) CODEC(LZ4),
    run        String CODEC(LZ4),
    effects    Array(String) CODEC(LZ4),
    name       LowCardinality(String) CODEC(LZ4),
    service    LowCardinality(String) CODEC(LZ4),
    start      DateTime64(9, 'UTC') CODEC(Delta, LZ4),
    nanos      Int64 CODEC(T64, LZ4),
    error      Bool CODEC(LZ4),
    attributes String CODEC(LZ4),
    resource   LowCardinality(String) CODEC(LZ4),
    models     Array(String) DEFAULT arrayDistinct(arrayMap(a -> trimBoth(a.2), arrayFilter(
        a -> trimBoth(a.2) != '' AND has(['gen_ai.response.model', 'llm.response.model_name', 'ai.response.model', 'llm.model_name', 'gen_ai.request.model',
            'llm.request.model_name', 'ai.model.id', 'openclaw.model', 'embedding.model_name', 'reranker.model_name'], a.1),
        JSONExtractKeysAndValues(attributes, 'String')))) CODEC(LZ4),
    received   DateTime64(6, 'UTC') DEFAULT now64(6) CODEC(LZ4),
    INDEX by_model models TYPE bloom_filter(0.01) GRANULARITY 8
) ENGINE = MergeTree
PARTITION BY toDate(received)
ORDER BY received
SETTINGS old_parts_lifetime = 5, cleanup_delay_period = 2, max_cleanup_delay_period = 5, cleanup_delay_period_random_add = 1,
    merge_selector_base = 40, max_bytes_to_merge_at_max_space_in_pool = 1073741824, min_bytes_for_wide_part = 134217728,
    min_rows_to_fsync_after_merge = 1, index_granularity = 2048, index_granularity_bytes = 1048576, fsync_after_insert = 1, fsync_part_directory = 1;

-- When the spans of a trace arrived, and those that name a run. The handle is the trace's id, or the MD5 of the run's.
-- A search reads a granule of every part, so partitions are long.
CREATE TABLE IF NOT EXISTS span_index (
    handle   FixedString(16) CODEC(NONE),
    received DateTime64(6, 'UTC') CODEC(T64, LZ4)
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(received)
PRIMARY KEY handle
ORDER BY (handle, received)
SETTINGS old_parts_lifetime = 5, min_rows_to_fsync_after_merge = 1, index_granularity = 512, min_compress_block_size = 8192,
    fsync_after_insert = 1, fsync_part_directory = 1;

CREATE MATERIALIZED VIEW IF NOT EXISTS span_indexer TO span_index AS
SELECT arrayJoin(if(run = '', [trace_id], [trace_id, MD5(run)])) AS handle, received FROM (SELECT DISTINCT trace_id, run, received FROM spans);

-- An erasure rewrites these by the part too.
ALTER TABLE runs MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1073741824;
ALTER TABLE evidence MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1073741824;
