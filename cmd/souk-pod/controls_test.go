package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/souk-market/souk/pod/podtest"
	"github.com/souk-market/souk/pod/policy/draft/drafttest"
)

// TestControlScripts gives each script a running pod in $SOUK_POD_DIR, a service to buy at $UPPER, and a model to draft with.
func TestControlScripts(t *testing.T) {
	market := podtest.NewMarket(t, 1)
	upper := market.Pod("seller", podtest.Selling(market.Service("upper", podtest.Upper))).Address("upper")
	model := drafttest.Start(drafttest.Rules(map[string]any{"per_job": "200 sats", "deny_hashtags": []string{"gambling"}}))
	t.Cleanup(model.Close)
	scripts, err := os.ReadDir("testdata/controls")
	require.NoError(t, err)
	dirs := map[string]string{}
	for _, script := range scripts {
		dirs["script-"+strings.TrimSuffix(script.Name(), ".txtar")] = market.Pod("buyer").Dir
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/controls",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "SOUK_POD_DIR="+dirs[filepath.Base(env.WorkDir)], "UPPER="+upper, "RELAY="+market.Relays[0].URL,
				"ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY="+drafttest.Key, "PASSPHRASE="+podtest.Passphrase,
				"GORACE=atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// answer LINE... writes the file "answers".
			"answer": func(ts *testscript.TestScript, _ bool, lines []string) {
				ts.Check(os.WriteFile(ts.MkAbs("answers"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
			},
			// keep PATTERN NAME... puts the matches in the last output into variables.
			"keep": func(ts *testscript.TestScript, _ bool, args []string) {
				for i, match := range regexp.MustCompile(args[0]).FindAllString(ts.ReadFile("stdout"), len(args)-1) {
					ts.Setenv(args[i+1], match)
				}
			},
		},
	})
}
