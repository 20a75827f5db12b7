-- +goose Up

-- The gate's "rules" and its "state", as JSON.
CREATE TABLE gate (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

-- All that had been spent by each moment of the gate's steady clock, in nanoseconds.
CREATE TABLE gate_marks (steady INTEGER PRIMARY KEY, spent_msat INTEGER NOT NULL) STRICT;
