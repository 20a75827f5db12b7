package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/indexer/server"
	"github.com/souk-market/souk/protocol"
	"github.com/souk-market/souk/protocol/protocoltest"
	"github.com/souk-market/souk/relay/relaytest"
)

func TestImportRankAndAudit(t *testing.T) {
	anchor, provider, then := protocoltest.NewKey(), protocoltest.NewKey(), time.Now().Add(-time.Hour)
	review := func(rating float64) *nostr.Event {
		return protocoltest.NewSale(provider, anchor, "job", "simnet", protocol.Sat, then).Review(rating, "")
	}
	listing := provider.Sign(protocol.Listing{Service: "job", Tags: []string{"text"}, Price: protocol.Sat}.Event(then))
	s := newServed(t)
	s.souk(fmt.Sprintf("%s\n%s\n", listing, review(1)), "import")
	s.flags = []string{"--network", "simnet", "--anchor", protocol.Npub(anchor.Public)}
	s.start()

	_, body := fetch(t, http.MethodGet, "http://"+s.address+"/v1/providers")
	var page indexer.Page
	require.NoError(t, json.Unmarshal([]byte(body), &page))
	require.True(t, page.Anchored)
	require.Equal(t, 1, page.Results[0].VerifiedReviews, "ready means that everything stored is ranked")
	_, metrics := fetch(t, http.MethodGet, "http://"+s.admin+"/metrics")
	require.Contains(t, metrics, "souk_indexer_verified_reviews 1\n")

	watcher := relaytest.Dial(t, s.url)
	if len(watcher.Subscribe("ranks", nostr.Filter{Kinds: []int{protocol.KindAssertion}})) == 0 {
		watcher.Expect("EVENT", "ranks")
	}
	output, err := exec.Command("souk", "audit", s.url).Output()
	require.NoError(t, err)
	require.Contains(t, string(output), "No differences")

	other, dropped := relaytest.Start(t), review(0)
	relaytest.Dial(t, other.URL).Publish(dropped)
	audit := exec.Command("souk", "audit", s.url, "--also", other.URL)
	output, _ = audit.Output()
	require.Equal(t, exitDiffers, audit.ProcessState.ExitCode())
	require.Contains(t, string(output), "dropped "+dropped.ID)

	s.Signal(syscall.SIGTERM)
	require.NoError(t, s.Wait())
	secret, err := os.ReadFile(filepath.Join(s.data, server.KeyFile))
	require.NoError(t, err)
	log, err := os.ReadFile(filepath.Join(s.group.Dir, "souk.log"))
	require.NoError(t, err)
	require.NotContains(t, string(log), strings.TrimSpace(string(secret)))
	require.NotContains(t, string(log), "reading every event again", "the import verified the evidence for any network")
}
