-- +goose Up
-- Dates are Unix milliseconds.

CREATE TABLE jobs (
    seq                  INTEGER PRIMARY KEY,
    job_id               TEXT NOT NULL UNIQUE,
    direction            TEXT NOT NULL,
    counterparty_pubkey  TEXT NOT NULL,
    target               TEXT NOT NULL,
    request_key          TEXT NOT NULL,
    input_hash           TEXT,
    intent               TEXT NOT NULL,
    created_at           INTEGER NOT NULL,
    state                TEXT NOT NULL,
    status               TEXT NOT NULL,
    final                INTEGER NOT NULL,
    amount_msat          INTEGER NOT NULL,
    amount_sats          INTEGER GENERATED ALWAYS AS ((amount_msat + 999) / 1000),
    fee_limit_msat       INTEGER NOT NULL,
    fee_msat             INTEGER NOT NULL,
    timeout_ns           INTEGER NOT NULL,
    invoice              TEXT NOT NULL,
    invoice_payment_hash TEXT,
    preimage             TEXT,
    proof                TEXT,
    macaroon             TEXT NOT NULL,
    macaroon_id          TEXT NOT NULL,
    quote                TEXT NOT NULL,
    cause                TEXT NOT NULL,
    reason               TEXT NOT NULL,
    remark               TEXT NOT NULL,
    updated_at           INTEGER NOT NULL,
    settled_at           INTEGER,
    deadline             INTEGER
) STRICT;
CREATE UNIQUE INDEX jobs_by_hash ON jobs (invoice_payment_hash) WHERE invoice_payment_hash IS NOT NULL;
CREATE INDEX jobs_open ON jobs (state, counterparty_pubkey) WHERE final = 0;
CREATE INDEX jobs_by_status ON jobs (direction, status);
CREATE INDEX jobs_by_counterparty ON jobs (counterparty_pubkey);

-- A job's input until the job ends, and its result until the retention does.
CREATE TABLE payloads (
    job          INTEGER NOT NULL,
    part         TEXT NOT NULL,
    content_type TEXT NOT NULL,
    body         BLOB NOT NULL,
    PRIMARY KEY (job, part)
) STRICT;

-- Each hash covers the record and the hash before it.
CREATE TABLE records (
    seq    INTEGER PRIMARY KEY,
    at     INTEGER NOT NULL,
    job    INTEGER,
    kind   TEXT NOT NULL,
    detail TEXT NOT NULL,
    hash   TEXT NOT NULL
) STRICT;
CREATE INDEX records_by_job ON records (job);
-- +goose StatementBegin
CREATE TRIGGER records_never_change BEFORE UPDATE ON records BEGIN SELECT RAISE(ABORT, 'records are append-only'); END;
CREATE TRIGGER records_never_go BEFORE DELETE ON records BEGIN SELECT RAISE(ABORT, 'records are append-only'); END;
-- +goose StatementEnd

-- Running totals at each settlement, so that any period's sum is the difference of two rows.
CREATE TABLE totals (
    direction   TEXT NOT NULL,
    at          INTEGER NOT NULL,
    jobs        INTEGER NOT NULL,
    amount_msat INTEGER NOT NULL,
    fee_msat    INTEGER NOT NULL,
    PRIMARY KEY (direction, at)
) STRICT, WITHOUT ROWID;

-- How each counterparty has behaved.
CREATE TABLE peers (
    direction   TEXT NOT NULL,
    pubkey      TEXT NOT NULL,
    succeeded   INTEGER NOT NULL DEFAULT 0,
    failed      INTEGER NOT NULL DEFAULT 0,
    failed_at   INTEGER, -- cleared by a success
    undelivered INTEGER NOT NULL DEFAULT 0,
    rating      REAL,    -- our latest
    PRIMARY KEY (direction, pubkey)
) STRICT, WITHOUT ROWID;

CREATE TABLE reviews (
    job       INTEGER PRIMARY KEY,
    rating    REAL NOT NULL,
    comment   TEXT NOT NULL,
    published INTEGER NOT NULL,
    at        INTEGER NOT NULL
) STRICT;
CREATE INDEX reviews_unpublished ON reviews (job) WHERE published = 0;

CREATE TABLE outbox (id TEXT PRIMARY KEY, entry BLOB NOT NULL) STRICT;
CREATE TABLE seen_messages (id TEXT PRIMARY KEY, until INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE indexer_keys (relay TEXT PRIMARY KEY, pubkey TEXT NOT NULL) STRICT, WITHOUT ROWID;
