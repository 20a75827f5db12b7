// Buys from the pod at JOBS_URL through @getalby/lightning-tools, paying with the lnd at LND_URL.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fetchWithL402 } from "@getalby/lightning-tools/402/l402";

const { JOBS_URL, LND_URL, LND_MACAROON = "" } = process.env;

const wallet = {
  payments: 0,

  /** @param {{invoice: string}} request */
  async payInvoice({ invoice }) {
    this.payments++;
    const response = await fetch(`${LND_URL}/v2/router/send`, {
      method: "POST",
      headers: { "Grpc-Metadata-macaroon": LND_MACAROON },
      body: JSON.stringify({ payment_request: invoice, fee_limit_sat: 5, timeout_seconds: 60, no_inflight_updates: true }),
    });
    const { result } = JSON.parse(await response.text());
    if (result.status !== "SUCCEEDED") {
      throw new Error(result.failure_reason);
    }
    return { preimage: /** @type {string} */ (result.payment_preimage) };
  },
};

test("a job is bought, and its token fetches the result again for nothing", async () => {
  const response = await fetchWithL402(`${JOBS_URL}/upper`, { method: "POST", body: "hello" }, { wallet });
  assert.equal(response.status, 200);
  assert.equal(await response.text(), "HELLO");
  assert.equal(response.payment?.amountSat, 50);

  const credentials = response.payment?.credentials;
  const again = await fetchWithL402(`${JOBS_URL}/upper`, { method: "POST", body: "hello" }, { wallet, credentials });
  assert.equal(await again.text(), "HELLO");
  assert.equal(wallet.payments, 1);
});

test("the payment for a failing job comes back", async () => {
  await assert.rejects(fetchWithL402(`${JOBS_URL}/broken`, { method: "POST", body: "hello" }, { wallet }), {
    paid: false,
    cause: new Error("FAILURE_REASON_INCORRECT_PAYMENT_DETAILS"),
  });
});
