package paymentsbench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/souk-market/souk/internal/bench/history"
	"github.com/souk-market/souk/internal/livemarket"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/protocol"
)

const (
	price   = 50 * protocol.Sat
	service = "upper"
)

// pair is a buyer and a seller. Every pair uses the same two nodes.
type pair struct{ buyer, seller *livemarket.Pod }

type market struct {
	*livemarket.Market
	agent          *httptest.Server
	payer, payee   *lnd.Node
	fresh, veteran pair // with new ledgers, and with long ones

	opening  protocol.Msat // the payee's balance
	payments atomic.Int64
}

func startMarket(ctx context.Context, options Options) (_ *market, err error) {
	m := &market{}
	if m.Market, err = livemarket.Start(ctx, livemarket.Options{}); err != nil {
		return nil, err
	}
	m.agent = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		input, _ := io.ReadAll(r.Body)
		_, _ = w.Write(bytes.ToUpper(input))
	}))
	defer func() {
		if err != nil {
			m.close()
		}
	}()
	if m.payer, err = lnd.Dial(m.Lightning.Node("buyer").Credentials); err != nil {
		return nil, err
	}
	if m.payee, err = lnd.Dial(m.Lightning.Node("seller").Credentials); err != nil {
		return nil, err
	}
	if m.opening, err = m.Lightning.Node("seller").SettledBalance(ctx); err != nil {
		return nil, err
	}
	// An anchor makes the relay sign ranks, which a first purchase then asks for.
	if err := m.StartRelays(ctx, history.Provider(1)); err != nil {
		return nil, err
	}
	if m.fresh, err = m.startPair(ctx, "fresh", ""); err != nil {
		return nil, err
	}
	options.Progress(fmt.Sprintf("Filling a ledger with %d purchases", options.History))
	long := filepath.Join(m.Group.Dir, "long.db")
	if err := fill(ctx, long, options.History); err != nil {
		return nil, err
	}
	if m.veteran, err = m.startPair(ctx, "veteran", long); err != nil {
		return nil, err
	}
	return m, os.Remove(long)
}

func (m *market) close() {
	for _, node := range []*lnd.Node{m.payer, m.payee} {
		if node != nil {
			node.Close()
		}
	}
	m.Close()
	m.agent.Close()
}

func fill(ctx context.Context, path string, purchases int) error {
	book, err := ledger.Open(path, ledger.Options{NoSync: true})
	if err != nil {
		return err
	}
	return errors.Join(history.Fill(ctx, book, purchases), book.Close())
}

// startPair starts a seller, whose hashtag is name, and a buyer.
func (m *market) startPair(ctx context.Context, name, ledgerPath string) (p pair, err error) {
	offered := config.Service{ID: service, Tags: []string{name}, Price: protocol.Amount{Msat: price}, URL: m.agent.URL}
	if p.seller, err = m.startPod(ctx, name, "seller", ledgerPath, offered); err != nil {
		return p, err
	}
	p.buyer, err = m.startPod(ctx, name, "buyer", ledgerPath)
	return p, err
}

// startPod runs a pod on a node, with a copy of the ledger at ledgerPath unless that is empty.
func (m *market) startPod(ctx context.Context, name, node, ledgerPath string, services ...config.Service) (*livemarket.Pod, error) {
	p, err := m.NewPod(name+"-"+node, services...)
	if err != nil {
		return nil, err
	}
	p.Node = m.Lightning.Node(node)
	if err := p.Register(ctx); err != nil {
		return nil, err
	}
	if ledgerPath != "" {
		if err := copyFile(ledgerPath, filepath.Join(p.Dir(), ledger.FileName)); err != nil {
			return nil, err
		}
	}
	if err := p.ChangeRules(ctx, livemarket.NoLimits); err != nil {
		return nil, err
	}
	return p, p.Start(ctx)
}

// copyFile syncs the copy, so that writing it out falls into no measurement.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Sync(), copied.Close())
}

func (m *market) checkTakings(ctx context.Context) error {
	balance, err := m.Lightning.Node("seller").SettledBalance(ctx)
	if due := price * protocol.Msat(m.payments.Load()); err == nil && balance-m.opening != due {
		return fmt.Errorf("the seller's node took %v for payments of %v", balance-m.opening, due)
	}
	return err
}
