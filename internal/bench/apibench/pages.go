package apibench

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"time"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/history"
	"github.com/souk-market/souk/internal/livemarket"
)

func (s *scene) pages() (calls []call, err error) {
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Transport: bench.HTTP.Transport, Jar: jar}
	entered, err := browser.PostForm(s.pod.URL, url.Values{"passphrase": {livemarket.Passphrase}})
	if err != nil {
		return nil, err
	}
	entered.Body.Close()
	if err := cmp.Or(s.buyDear(), s.buyCheap()); err != nil {
		return nil, err
	}
	home := entered.Request.URL.String()
	load := func(method, page string) func() error {
		return func() error {
			request, err := http.NewRequestWithContext(s.ctx, method, home+page, nil)
			if err != nil {
				return err
			}
			response, err := browser.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK || response.Request.URL.Path == "/" {
				return fmt.Errorf("it answered %s at %s", response.Status, response.Request.URL.Path)
			}
			_, err = io.Copy(io.Discard, response.Body)
			return err
		}
	}
	longAgo := time.Now().AddDate(0, 0, -300).Format(time.DateOnly)
	for _, page := range [][2]string{
		{"overview", ""}, {"jobs", "jobs"}, {"jobs (one provider)", "jobs?with=" + history.Provider(3)},
		{"jobs (purchases of one day)", "jobs?direction=outgoing&from=" + longAgo + "&to=" + longAgo}, {"job", "job?id=" + s.job},
		{"approvals", "approvals"}, {"policy", "policy"}, {"schedules", "schedules"}, {"listings", "listings"},
		{"listing", "listing?id=own"}, {"agent", "agent"}, {"health", "health"}, {"recipe", "recipe"},
	} {
		calls = append(calls, call{name: page[0], do: load(http.MethodGet, page[1])})
	}
	return append(calls, call{"unfreeze, and the overview after it", load(http.MethodPost, "freeze"), load(http.MethodPost, "unfreeze")}), nil
}
