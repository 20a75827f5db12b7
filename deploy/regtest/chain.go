package regtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/btcsuite/btcd/btcutil"
	"github.com/btcsuite/btcd/chaincfg"
	"github.com/btcsuite/btcd/rpcclient"
	"github.com/btcsuite/btcd/txscript"
	"github.com/btcsuite/btcd/wire"

	"github.com/souk-market/souk/internal/child"
)

const (
	// segwitHeight is where btcd's regtest activates SegWit and Taproot: after three voting windows.
	segwitHeight = 3 * 144
	rpcUser      = "souk"
	fundingFee   = 10_000 // sats
)

var params = &chaincfg.RegressionNetParams

// Blocks pay to a script that anyone can spend. btcd wants its mining address
// at start, when no lnd wallet exists yet, and this way it needs no key.
var anyoneCanSpend = []byte{txscript.OP_TRUE}

// chain is a btcd with no peers.
type chain struct {
	address, password, certPath string
	rpc                         *rpcclient.Client
}

func startChain(ctx context.Context, group *child.Group, bin string) (*chain, error) {
	address, err := group.Address()
	if err != nil {
		return nil, err
	}
	miner, err := btcutil.NewAddressScriptHash(anyoneCanSpend, params)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(group.Dir, "btcd")
	c := &chain{address: address, password: rand.Text(), certPath: filepath.Join(dir, "rpc.cert")}
	process, err := group.Start("btcd", command(group, bin, "btcd",
		"--regtest", "--nolisten", "--nodnsseed", "--nocfilters", "--txindex", "--debuglevel=warn",
		"--datadir="+dir, "--logdir="+dir, "--miningaddr="+miner.EncodeAddress(),
		"--rpclisten="+address, "--rpcuser="+rpcUser, "--rpcpass="+c.password,
		"--rpccert="+c.certPath, "--rpckey="+filepath.Join(dir, "rpc.key"),
		"--rpcmaxwebsockets=500", "--rpcmaxclients=500",
	))
	if err != nil {
		return nil, err
	}
	return c, process.Await(ctx, c.connect)
}

func (c *chain) connect() error {
	cert, err := os.ReadFile(c.certPath)
	if err != nil {
		return err
	}
	c.rpc, err = rpcclient.New(&rpcclient.ConnConfig{
		Host: c.address, Endpoint: "ws", User: rpcUser, Pass: c.password, Certificates: cert, DisableAutoReconnect: true,
	}, nil)
	return err
}

// fund sends the first block's reward to an address, in the next block.
func (c *chain) fund(address string) error {
	decoded, err := btcutil.DecodeAddress(address, params)
	if err != nil {
		return err
	}
	payTo, err := txscript.PayToAddrScript(decoded)
	if err != nil {
		return err
	}
	unlock, err := txscript.NewScriptBuilder().AddData(anyoneCanSpend).Script()
	if err != nil {
		return err
	}
	hash, err := c.rpc.GetBlockHash(1)
	if err != nil {
		return err
	}
	block, err := c.rpc.GetBlock(hash)
	if err != nil {
		return err
	}
	reward := block.Transactions[0]
	tx := wire.NewMsgTx(wire.TxVersion)
	tx.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: reward.TxHash()}, unlock, nil))
	tx.AddTxOut(wire.NewTxOut(reward.TxOut[0].Value-fundingFee, payTo))
	if _, err := c.rpc.SendRawTransaction(tx, true); err != nil {
		return fmt.Errorf("fund the router: %w", err)
	}
	return nil
}

// command gives a program the group's directory as its home, so it neither reads nor writes the user's.
func command(group *child.Group, bin, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(bin, program), args...)
	cmd.Dir, cmd.Env = group.Dir, []string{"HOME=" + group.Dir}
	return cmd
}
