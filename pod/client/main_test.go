package client_test

import (
	"context"
	"io"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/souk-market/souk/pod/podtest"
)

// stage stands in for a test, since examples have none to start a market in.
type stage struct {
	testing.TB
	cleanups []func()
}

func (*stage) Helper()                           {}
func (*stage) Name() string                      { return "examples" }
func (*stage) Failed() bool                      { return false }
func (*stage) Output() io.Writer                 { return io.Discard }
func (*stage) Context() context.Context          { return context.Background() }
func (*stage) Errorf(format string, args ...any) { log.Fatalf(format, args...) }
func (s *stage) Cleanup(cleanup func())          { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) TempDir() string {
	dir, err := os.MkdirTemp("", "souk-examples-")
	if err != nil {
		log.Fatal(err)
	}
	s.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// TestMain gives the examples a running pod, and a service to buy.
func TestMain(m *testing.M) {
	s := &stage{}
	market := podtest.NewMarket(s, 1)
	seller, buyer := market.Pod("seller", podtest.Selling(market.Service("upper", podtest.Upper))), market.Pod("buyer")
	os.Setenv("SOUK_POD_URL", buyer.URL)
	os.Setenv("SOUK_POD_TOKEN", buyer.Vault.AgentToken())
	os.Setenv("SERVICE", seller.Address("upper"))
	m.Run()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
