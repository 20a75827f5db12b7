-- +goose Up

-- A filter on a counterparty and a status would otherwise read all of a regular's jobs.
DROP INDEX jobs_by_counterparty;
CREATE INDEX jobs_by_counterparty ON jobs (counterparty_pubkey, direction, status);

-- The minutes in which each block of 256 jobs was made. It turns a span of dates
-- into a span of jobs, and stays right when the clock is set back.
CREATE TABLE job_dates (block INTEGER PRIMARY KEY, earliest INTEGER NOT NULL, latest INTEGER NOT NULL) STRICT;
INSERT INTO job_dates SELECT seq / 256, min(created_at) / 60000, max(created_at) / 60000 FROM jobs GROUP BY 1;
-- +goose StatementBegin
CREATE TRIGGER jobs_are_dated AFTER INSERT ON jobs BEGIN
    INSERT INTO job_dates VALUES (new.seq / 256, new.created_at / 60000, new.created_at / 60000)
    ON CONFLICT DO UPDATE SET earliest = min(earliest, excluded.earliest), latest = max(latest, excluded.latest)
    WHERE excluded.earliest NOT BETWEEN earliest AND latest;
END;
-- +goose StatementEnd
