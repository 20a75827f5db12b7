-- +goose Up
-- Every purchase sums the open ones. With these columns it need not read their rows, which fill a page each.
DROP INDEX jobs_open;
CREATE INDEX jobs_open ON jobs (state, counterparty_pubkey, amount_msat, fee_limit_msat, deadline, final) WHERE final = 0;
