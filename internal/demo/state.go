package demo

import (
	"encoding/json"
	"fmt"

	"github.com/google/renameio/v2"

	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/pod/l402"
)

// State tells other programs how to reach the market.
type State struct {
	Relays    []string      `json:"relays"`
	Directory string        `json:"directory"`
	Buyer     BuyerState    `json:"buyer"`
	Sellers   []SellerState `json:"sellers"`
}

// BuyerState is the buyer's pod, and its node for a stock client to pay with.
type BuyerState struct {
	Dashboard  string `json:"dashboard"`
	MCPURL     string `json:"mcp_url"`
	AgentToken string `json:"agent_token"`
	Dir        string `json:"dir"`
	Passphrase string `json:"passphrase"`
	LND        struct {
		REST     string `json:"rest"`
		Cert     string `json:"cert"`
		Macaroon string `json:"macaroon"`
	} `json:"lnd"`
}

// SellerState is one seller's service.
type SellerState struct {
	Service   string `json:"service"`
	Address   string `json:"address"`
	PriceSats int64  `json:"price_sats"`
	URL       string `json:"url"`
	Cert      string `json:"cert"`
}

// State describes the running market.
func (d *Demo) State() State {
	b := d.buyer
	state := State{Directory: d.market.Relays[0].HTTPURL, Buyer: BuyerState{
		Dashboard: b.URL, MCPURL: b.URL + "/mcp", AgentToken: b.Vault.AgentToken(), Dir: b.Dir(), Passphrase: livemarket.Passphrase,
	}}
	state.Buyer.LND.REST, state.Buyer.LND.Cert, state.Buyer.LND.Macaroon = "https://"+b.Node.RESTAddress, b.Node.CertPath, b.Node.MacaroonPath
	for _, relay := range d.market.Relays {
		state.Relays = append(state.Relays, relay.URL)
	}
	for _, s := range stalls {
		seller := d.sellers[s.service]
		state.Sellers = append(state.Sellers, SellerState{
			Service: s.service, Address: seller.Address(s.service), PriceSats: s.price.Sats(),
			URL: l402.JobURL(seller.Config.Selling.URL(), s.service), Cert: seller.CertPath(),
		})
	}
	return state
}

// Save writes the state so that a program waiting for the file never reads half of it.
func (s State) Save(path string) error {
	encoded, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(encoded, '\n'), 0o600)
}

// Invitation says how to try the market.
func (s State) Invitation() string {
	return fmt.Sprintf(`
The market stays open until you press Ctrl-C.

   Directory  %s
   Dashboard  %s  (passphrase: %s)
   MCP        %s  (bearer token: %s)

   export SOUK_POD_DIR=%s
   bin/souk-pod find text
   bin/souk-pod buy %s "hello"
`, s.Directory, s.Buyer.Dashboard, s.Buyer.Passphrase, s.Buyer.MCPURL, s.Buyer.AgentToken, s.Buyer.Dir, s.Sellers[0].Address)
}
