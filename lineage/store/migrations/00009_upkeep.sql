-- +goose NO TRANSACTION
-- +goose Up

-- The writer's Bloom filters of run_handles. Each has the handles of the runs from one position through another.
-- They only spare work, so a backup leaves them out.
CREATE TABLE IF NOT EXISTS handle_filters (
    first UInt64,
    through UInt64,
    filter String
) ENGINE = ReplacingMergeTree(through)
ORDER BY first
SETTINGS old_parts_lifetime = 5, min_rows_to_fsync_after_merge = 1, index_granularity = 1, merge_max_block_size = 1,
    max_bytes_to_merge_at_max_space_in_pool = 67108864, fsync_after_insert = 1, fsync_part_directory = 1;

-- A new writer asks for the handles that came after those, and passes over the parts that have none. Older parts gain it as they merge.
ALTER TABLE run_handles ADD INDEX IF NOT EXISTS by_position position TYPE minmax GRANULARITY 256;

-- By this, the evidence of a reading that was not kept is told from that of a reading that has only just been made.
ALTER TABLE evidence ADD COLUMN IF NOT EXISTS written DateTime('UTC') CODEC(Delta, ZSTD);
