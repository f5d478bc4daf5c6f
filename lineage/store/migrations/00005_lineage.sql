-- +goose NO TRANSACTION
-- +goose Up

-- Joins runs to their spans without reading their records.
ALTER TABLE runs ADD COLUMN IF NOT EXISTS trace String MATERIALIZED JSONExtractString(record, 'run', 'trace_id') CODEC(ZSTD);

-- The sources of the readings that a re-read replaced.
INSERT INTO run_links (node, position)
SELECT concat('source:', replaceRegexpOne(location, '^([^:]*://)(?:[^/?#]*@)?([^?#]*).*$', '\\1\\2')), position
FROM runs
ARRAY JOIN arrayFlatten(arrayMap(review -> arrayMap(e -> JSONExtractString(e, 'location'), JSONExtractArrayRaw(review, 'earlier_sources')),
    if(record LIKE '%"earlier_sources"%', JSONExtractArrayRaw(record, 'run', 'reviews'), []))) AS location
WHERE location != '' AND position NOT IN (SELECT position FROM runs WHERE key = '');

-- The runs whose sources are not all on record: sensitive and erased ones, which have no key, and those that kept one address of a for_each.
INSERT INTO run_links (node, position)
SELECT concat(if(key = '', 'untraced:sources/', 'untraced:items/'), contract_digest), position FROM runs
WHERE key = '' OR contract_digest IN (SELECT key FROM entries WHERE kind = 'contract' AND body LIKE '%"for_each"%');

-- Nothing tells what the spans of those first runs named. A sensitive run that has no spans named nothing.
INSERT INTO edges (node, up, other, relation, asserter, by_admin, within)
SELECT if(up, run, mark), up, if(up, mark, run), 'used', agent, false, ''
FROM (SELECT DISTINCT concat('run:', toString(id)) AS run, agent FROM runs WHERE key = '' AND (erasure > 0
    OR trace IN (SELECT lower(hex(trace_id)) FROM spans WHERE name = '(withheld)')
    OR toString(id) IN (SELECT spans.run FROM spans WHERE name = '(withheld)')))
ARRAY JOIN ['untraced:model', 'untraced:data', 'untraced:source', 'untraced:output'] AS mark
ARRAY JOIN [true, false] AS up;

-- An object in a store of files gets one name, however its producers spelt it.
INSERT INTO edges (node, up, other, relation, asserter, by_admin, within)
WITH '^(?:dataset|datum):(s3[an]?|gs|hdfs|abfss?|wasbs?)://([^/#]+)([^#]*?)/*(?:#/*(.*))?$' AS object,
    g -> replaceRegexpAll(concat(g[3], '/', g[4]), '^/+|/+$', '') AS path,
    g -> concat('dataset:', transform(g[1], ['s3a', 's3n', 'abfs', 'wasb'], ['s3', 's3', 'abfss', 'wasbs'], g[1]), '://', g[2], '#',
        if(g[1] = 'hdfs' OR path(g) = '', '/', ''), path(g)) AS spelt,
    id -> if(match(id, object), spelt(extractGroups(id, object)), id) AS canonical
SELECT canonical(node) AS near, up, canonical(other) AS far, relation, asserter, by_admin, within FROM edges
WHERE (match(node, object) OR match(other, object)) AND (near != node OR far != other) AND near != far;
ALTER TABLE edges DELETE WHERE arrayExists(id -> match(id, '^(dataset|datum):(s3[an]?|gs|hdfs|abfss?|wasbs?)://[^/#]')
    AND NOT match(id, '^dataset:((s3|gs|abfss|wasbs)://[^/#]+#(/|[^/](.*[^/])?)|hdfs://[^/#]+#/([^/](.*[^/])?)?)$'), [node, other])
SETTINGS mutations_sync = 1;

-- So does a web address. The rows with its other spellings stay, and lead to no run.
INSERT INTO run_links (node, position)
WITH id -> extractGroups(id, '(?is)^(source:https?://[^/]*)(.*)$') AS parts,
    path -> decodeURLComponent(replaceRegexpAll(path, '(?i)%([01][0-9a-f]|2[035f]|[37]f)', '%25\\1')) AS decoded,
    path -> if(NOT match(path, '(?is)%(.?[^0-9a-f]|.?$)') AND isValidUTF8(decoded(path)), decoded(path), path) AS plain,
    g -> concat(replaceRegexpOne(lower(g[1]), '^(?:(source:http://.*):80|(source:https://.*):443)$', '\\1\\2'), replaceAll(plain(g[2]), ' ', '%20')) AS spelt,
    id -> if(empty(parts(id)), id, spelt(parts(id))) AS canonical
SELECT canonical(node) AS near, position FROM run_links WHERE startsWith(node, 'source:') AND near != node;
INSERT INTO edges (node, up, other, relation, asserter, by_admin, within)
WITH id -> extractGroups(id, '(?is)^(source:https?://[^/]*)(.*)$') AS parts,
    path -> decodeURLComponent(replaceRegexpAll(path, '(?i)%([01][0-9a-f]|2[035f]|[37]f)', '%25\\1')) AS decoded,
    path -> if(NOT match(path, '(?is)%(.?[^0-9a-f]|.?$)') AND isValidUTF8(decoded(path)), decoded(path), path) AS plain,
    g -> concat(replaceRegexpOne(lower(g[1]), '^(?:(source:http://.*):80|(source:https://.*):443)$', '\\1\\2'), replaceAll(plain(g[2]), ' ', '%20')) AS spelt,
    id -> if(empty(parts(id)), id, spelt(parts(id))) AS canonical
SELECT canonical(node) AS near, up, canonical(other) AS far, relation, asserter, by_admin, within FROM edges
WHERE (near != node OR far != other) AND near != far;

-- This goes on in the background. Until it ends, the new column is worked out as it is read.
ALTER TABLE runs MATERIALIZE COLUMN trace;
