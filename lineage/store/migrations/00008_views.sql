-- +goose NO TRANSACTION
-- +goose Up

-- The views that docs/reference/sql.md promises. A later migration may add a column at the end of one, and changes no other.
-- Each names its columns, and none holds params, a claim's output, evidence, an address or a span's attributes.
-- They run with their maker's rights, so that a reader needs none on the tables.

CREATE OR REPLACE VIEW view_runs DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT toString(r.id) AS id, position, opened_at, contract, contract_digest, family, key, agent, opened_by, versions,
    JSONExtractString(record, 'run', 'parent') AS parent_id, trace AS trace_id, state,
    splitByChar('/', r.claim_status)[1] AS claim_status, CAST(r.claim_status LIKE '%/%' AS Bool) AS claim_inferred,
    parseDateTime64BestEffortOrNull(JSONExtractString(record, 'run', 'claim', 'at'), 6, 'UTC') AS claimed_at,
    verdict, JSONExtractString(record, 'run', 'cause') AS cause,
    if(verdict = '', NULL, parseDateTime64BestEffortOrNull(JSONExtractString(record, 'run', 'receipts', -1, 'issued_at'), 6, 'UTC')) AS judged_at,
    CAST(r.claim_status = 'done' AND verdict = 'REFUTED' AS Bool) AS false_done, registration, counts_as,
    toBool(JSONExtractBool(record, 'run', 'negative')) AS negative, CAST(key = '' AS Bool) AS withheld
FROM runs AS r FINAL;

CREATE OR REPLACE VIEW view_checks DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT toString(id) AS run_id, opened_at, contract, family, agent, c.name AS name, c.expect AS expect, c.result AS result, c.doubt AS doubt
FROM (SELECT id, opened_at, contract, family, agent,
        JSONExtract(record, 'run', 'checks', 'Array(Tuple(name String, expect String, result String, doubt String))') AS all_checks
    FROM runs FINAL)
ARRAY JOIN all_checks AS c;

CREATE OR REPLACE VIEW view_sources DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT toString(id) AS run_id, opened_at, contract, family, agent, s.name AS name, s.rung AS rung, s.resolved AS resolved, s.reason AS reason,
    s.whole AS whole, s.fresh AS fresh, s.pages AS pages, s.items AS items, s.millis AS duration_ms,
    if(s.read_at LIKE '0001-%', NULL, parseDateTime64BestEffortOrNull(s.read_at, 6, 'UTC')) AS read_at
FROM (SELECT id, opened_at, contract, family, agent, JSONExtract(record, 'run', 'sources',
        'Array(Tuple(name String, rung String, resolved Bool, reason String, whole String, fresh String, pages Int64, items Int64, millis Int64, read_at String))') AS all_sources
    FROM runs FINAL)
ARRAY JOIN all_sources AS s;

-- A filter on a column that is grouped by is applied first, which a LIMIT BY would not allow.
-- An erased run's spans are hidden until they are off the disk.
CREATE OR REPLACE VIEW view_spans DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT lower(hex(s.trace_id)) AS trace_id, leftPad(lower(hex(s.span_id)), 16, '0') AS span_id,
    argMin(if(parent_id = 0, '', leftPad(lower(hex(parent_id)), 16, '0')), received) AS parent_span_id, run AS run_id, sender,
    argMin(s.name, received) AS name, argMin(s.service, received) AS service, start AS started_at, argMin(nanos, received) / 1e6 AS duration_ms,
    argMin(s.error, received) AS error, effects, argMin(s.models, received) AS models, min(received) AS received_at
FROM spans AS s
WHERE s.run NOT IN (SELECT toString(id) FROM runs
        WHERE erasure > (SELECT max(JSONExtractUInt(body, 'scrubbed')) FROM entries WHERE kind = 'erasures'))
    AND s.trace_id NOT IN (SELECT toFixedString(unhex(trace), 16) FROM runs
        WHERE erasure > (SELECT max(JSONExtractUInt(body, 'scrubbed')) FROM entries WHERE kind = 'erasures'))
GROUP BY s.trace_id, s.span_id, sender, run, effects, start;

-- It reads the signed statements themselves.
CREATE OR REPLACE VIEW view_decisions DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT leaf, parseDateTime64BestEffort(JSONExtractString(said, if(kind = 'decision', 'decided_at', 'registered_at')), 6, 'UTC') AS decided_at,
    JSONExtractString(said, 'family') AS family, toUInt32(JSONExtractUInt(said, if(kind = 'decision', 'registration', 'number'))) AS registration,
    JSONExtractString(said, 'contract') AS contract, JSONExtractString(said, 'contract_digest') AS contract_digest,
    JSONExtract(said, 'versions', 'Map(String, String)') AS versions,
    if(kind = 'decision', JSONExtractString(said, 'decision'), 'HOLD') AS decision, JSONExtractString(said, 'previous') AS previous,
    JSONExtractFloat(said, 'budget') AS budget, JSONExtract(said, 'upper', 'Nullable(Float64)') AS upper_bound, JSONExtract(said, 'lower', 'Nullable(Float64)') AS lower_bound,
    JSONExtractUInt(said, 'runs') AS runs, JSONExtractUInt(said, 'failures') AS failures, JSONExtractUInt(said, 'unknown') AS unknown,
    JSONExtractString(said, 'retired') AS retired
FROM (SELECT DISTINCT leaf, kind, JSONExtractRaw(base64Decode(JSONExtractString(bundle, 'dsseEnvelope', 'payload')), 'predicate') AS said
    FROM log PREWHERE kind IN ('registration', 'decision'));
