-- +goose NO TRANSACTION
-- +goose Up

-- Refused calls, by hour and kind. Each process writes its own running count, so an insert may be repeated.
CREATE TABLE IF NOT EXISTS rejections (
    hour DateTime('UTC'),
    token String,
    transport LowCardinality(String),
    target String,
    status UInt16,
    cause String CODEC(ZSTD),
    process UUID,
    calls UInt64,
    first_at DateTime64(6, 'UTC'),
    last_at DateTime64(6, 'UTC')
) ENGINE = ReplacingMergeTree(calls)
PARTITION BY toDate(hour)
ORDER BY (hour, token, transport, target, status, cause, process)
TTL hour + INTERVAL 14 DAY
SETTINGS ttl_only_drop_parts = 1, fsync_after_insert = 1, fsync_part_directory = 1;

-- The minute in which each token was last used.
CREATE TABLE IF NOT EXISTS token_uses (
    token String,
    minute DateTime('UTC')
) ENGINE = ReplacingMergeTree(minute)
ORDER BY token
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
