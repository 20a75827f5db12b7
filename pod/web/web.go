// Package web is the owner's side of a pod in the browser: the first-run flow and the dashboard.
//
// Pages are rendered on the server, load nothing from another host, and work
// without scripts. Those behind the Door lie side by side in one folder whose
// name is a secret, so they link to each other by bare names.
package web

import (
	"embed"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/souk-market/souk/internal/look"
	"github.com/souk-market/souk/pod/ledger"
	"github.com/souk-market/souk/pod/policy"
)

// maxForm holds the longest policy or schedule input, percent-encoded.
const maxForm = 4 << 20

//go:embed pages assets
var files embed.FS

// site is parsed at its first use, which spares every command a tenth of its start.
var site = sync.OnceValue(func() *look.Site { return look.NewSite(files, "pages/*.html", funcs) })

// frame is what every page knows.
type frame struct {
	Page    any
	Section string // of the navigation; empty outside the dashboard
	Step    int    // of the first run, from 1
	Name    string
	PubKey  string
	Network string
	Waiting int
	Frozen  *policy.Freeze
	Notice  *notice
	Now     time.Time
}

// notice tells the owner how the last action went.
type notice struct {
	Tone look.Tone
	Text string
}

// visit is one request of a signed-in owner.
type visit struct {
	*http.Request
	w       http.ResponseWriter
	session *session
	frame   frame
}

// pages routes visits by the part of the path after the session's folder.
type pages map[string]func(*visit) error

// text returns a form's field as it would be saved: trimmed, with plain line ends.
func (v *visit) text(name string) string { return tidy(v.FormValue(name)) }

func tidy(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) }

func (v *visit) show(page string, data any) error {
	if v.Header.Get("Souk-Refresh") == "" { // a page that is refreshing itself would swallow the notice
		v.frame.Notice = v.session.notice.Swap(nil)
	}
	v.render(http.StatusOK, page, data)
	return nil
}

// showAgain returns a form with what was typed, and why it was turned down.
func (v *visit) showAgain(page string, data any, mistake error) error {
	v.frame.Notice = &notice{look.Bad, sentence(mistake.Error())}
	v.render(http.StatusUnprocessableEntity, page, data)
	return nil
}

func (v *visit) render(status int, page string, data any) {
	v.frame.Page = data
	site().Render(v.w, status, page, v.frame)
}

func (v *visit) goTo(page string) error {
	http.Redirect(v.w, v.Request, v.session.folder+page, http.StatusSeeOther)
	return nil
}

// report goes to a page that says either done or err.
func (v *visit) report(page, done string, err error) error {
	if err != nil {
		v.session.notice.Store(&notice{look.Bad, sentence(err.Error())})
	} else if done != "" {
		v.session.notice.Store(&notice{look.Good, done})
	}
	return v.goTo(page)
}

var errNoPage = errors.New("there is no page at this address")

func (v *visit) apologize(err error) {
	status := http.StatusInternalServerError
	if errors.Is(err, errNoPage) || errors.Is(err, ledger.ErrNotFound) {
		status = http.StatusNotFound
	} else if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		status = http.StatusRequestEntityTooLarge
	}
	v.render(status, "problem", struct{ Title, Message string }{http.StatusText(status), sentence(err.Error())})
}

// readForm keeps uploads in memory, since they are credentials.
func (v *visit) readForm() error {
	v.Body = http.MaxBytesReader(v.w, v.Body, maxForm)
	if err := v.ParseForm(); err != nil {
		return err
	}
	if err := v.ParseMultipartForm(maxForm); !errors.Is(err, http.ErrNotMultipart) {
		return err
	}
	return nil
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if name := r.PathValue("name"); strings.HasPrefix(name, "pod.") {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeFileFS(w, r, files, "assets/"+name)
	} else {
		look.ServeAsset(w, r)
	}
}
