-- +goose Up

-- A paused schedule has no next_at.
CREATE TABLE schedules (name TEXT PRIMARY KEY, schedule TEXT NOT NULL, next_at INTEGER, input BLOB NOT NULL) STRICT;

-- Each time that a schedule came due. The nonce makes the purchase's idempotency key.
CREATE TABLE schedule_runs (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule TEXT NOT NULL,
    state    TEXT NOT NULL,
    due_at   INTEGER NOT NULL,
    next_at  INTEGER,
    attempts INTEGER NOT NULL,
    nonce    TEXT NOT NULL,
    job_id   TEXT NOT NULL,
    problem  TEXT NOT NULL
) STRICT;
CREATE INDEX schedule_runs_by_state ON schedule_runs (state, schedule);
CREATE INDEX schedule_runs_by_schedule ON schedule_runs (schedule);
