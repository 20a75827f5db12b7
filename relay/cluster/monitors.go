package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	// A server may have been restarted with other settings, so each is asked again this often.
	monitorInterval = 10 * time.Second
	maxVarzBytes    = 1 << 20
)

// monitors learns which NATS servers sync. By default one acknowledges an entry that is only in
// its page cache, and syncs every two minutes. Only the probe uses it.
type monitors struct {
	urls   []*url.URL
	client *http.Client
	asked  time.Time
	syncs  map[string]bool // by server name, as last seen
}

func newMonitors(urls []*url.URL, secure *tls.Config) *monitors {
	transport := &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}
	return &monitors{urls: urls, client: &http.Client{Transport: transport, Timeout: requestTimeout}, syncs: map[string]bool{}}
}

// confirm returns nil if all these servers are known to sync.
func (m *monitors) confirm(ctx context.Context, servers []string) error {
	if time.Since(m.asked) > monitorInterval || slices.ContainsFunc(servers, func(name string) bool { return !m.syncs[name] }) {
		m.askAll(ctx)
	}
	for _, name := range servers {
		switch syncs, known := m.syncs[name]; {
		case !known:
			return fmt.Errorf("cannot tell whether the NATS server %s syncs; give it an http_port, and name that with --cluster-monitor", name)
		case !syncs:
			return fmt.Errorf("the NATS server %s acknowledges what it has not synced; set sync_interval: always in its jetstream block and restart it", name)
		}
	}
	return nil
}

type varz struct {
	Name      string `json:"server_name"`
	JetStream struct {
		Config *struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
	} `json:"jetstream"`
}

func (m *monitors) askAll(ctx context.Context) {
	answers := make([]varz, len(m.urls))
	var asking sync.WaitGroup
	for i, monitor := range m.urls {
		asking.Go(func() { _ = m.ask(ctx, monitor, &answers[i]) }) // a server that is down keeps its last answer
	}
	asking.Wait()
	for _, answer := range answers {
		if config := answer.JetStream.Config; config != nil {
			m.syncs[answer.Name] = config.SyncAlways
		}
	}
	m.asked = time.Now()
}

func (m *monitors) ask(ctx context.Context, monitor *url.URL, answer *varz) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, monitor.JoinPath("varz").String(), nil)
	if err != nil {
		return err
	}
	response, err := m.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(io.LimitReader(response.Body, maxVarzBytes)).Decode(answer)
}
