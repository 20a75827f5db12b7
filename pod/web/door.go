package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/souk-market/souk/internal/look"
)

const (
	cookieName      = "souk-owner"
	sessionLifetime = 12 * time.Hour
	maxSessions     = 64
)

// Door keeps the owner's sessions, in memory only.
//
// Browsers send a cookie to every port of a host, so an agent that listens on
// loopback would be handed an ordinary one. A session therefore has two
// secrets: the folder that its pages lie in, and a cookie that is sent only to
// that folder. Neither is of use alone.
type Door struct {
	now func() time.Time

	mu       sync.Mutex
	sessions *simplelru.LRU[string, *session] // by folder
}

type session struct {
	folder, cookie string
	ends           time.Time
	// credential stands for the passphrase, so that changing that ends the session.
	credential atomic.Value
	notice     atomic.Pointer[notice]
}

// keeper knows who the owner is.
type keeper interface {
	// credentialOf returns what a session keeps in place of the right passphrase.
	credentialOf(passphrase string) (string, error)
	accepts(credential string) bool
	// entrance is what the sign-in page shows.
	entrance() entrance
}

type entrance struct {
	Name string
	// Unclaimed says that there is no passphrase yet, only the link in the terminal.
	Unclaimed bool
}

// NewDoor returns a door that nobody has passed yet.
func NewDoor(now func() time.Time) *Door {
	sessions, _ := simplelru.NewLRU[string, *session](maxSessions, nil) // fails only on a size below one
	return &Door{now: now, sessions: sessions}
}

func (d *Door) admit(w http.ResponseWriter, r *http.Request, credential string) {
	s := &session{folder: "/owner/" + rand.Text() + "/", cookie: rand.Text(), ends: d.now().Add(sessionLifetime)}
	s.credential.Store(credential)
	d.mu.Lock()
	d.sessions.Add(s.folder, s)
	d.mu.Unlock()
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: s.cookie, Path: s.folder, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, s.folder, http.StatusSeeOther)
}

func (d *Door) sessionOf(r *http.Request, owner keeper) *session {
	d.mu.Lock()
	s, known := d.sessions.Get("/owner/" + r.PathValue("session") + "/")
	d.mu.Unlock()
	if !known || d.now().After(s.ends) || !owner.accepts(s.credential.Load().(string)) {
		return nil
	}
	// A page on another port can add cookies of this name.
	for _, cookie := range r.CookiesNamed(cookieName) {
		if subtle.ConstantTimeCompare([]byte(cookie.Value), []byte(s.cookie)) == 1 {
			return s
		}
	}
	return nil
}

func (d *Door) signOut(v *visit) error {
	d.mu.Lock()
	d.sessions.Remove(v.session.folder)
	d.mu.Unlock()
	http.SetCookie(v.w, &http.Cookie{Name: cookieName, Path: v.session.folder, MaxAge: -1})
	http.Redirect(v.w, v.Request, "/", http.StatusSeeOther)
	return nil
}

// guard serves the sign-in page, and to the owner alone the pages. prepare runs before each of those.
func (d *Door) guard(owner keeper, prepare func(*visit) error, pages pages) *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc(look.AssetPattern, serveAsset)
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { showEntrance(w, http.StatusOK, owner, "") })
	routes.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
		if credential, err := owner.credentialOf(r.PostFormValue("passphrase")); err != nil {
			showEntrance(w, http.StatusForbidden, owner, sentence(err.Error()))
		} else {
			d.admit(w, r, credential)
		}
	})
	pages["POST sign-out"] = d.signOut
	serve := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		v := &visit{Request: r, w: w, session: d.sessionOf(r, owner), frame: frame{Now: d.now()}}
		if v.session == nil {
			http.Redirect(w, r, "/", http.StatusSeeOther)
			return
		}
		page, found := pages[r.Method+" "+r.PathValue("page")]
		if !found {
			page = func(*visit) error { return errNoPage }
		}
		for _, step := range []func(*visit) error{prepare, (*visit).readForm, page} {
			if err := step(v); err != nil {
				v.apologize(err)
				return
			}
		}
	}
	routes.HandleFunc("/owner/{session}/{$}", serve)
	routes.HandleFunc("/owner/{session}/{page}", serve)
	return routes
}

func showEntrance(w http.ResponseWriter, status int, owner keeper, refusal string) {
	around := frame{Page: owner.entrance()}
	if refusal != "" {
		around.Notice = &notice{look.Bad, refusal}
	}
	w.Header().Set("Cache-Control", "no-store")
	site().Render(w, status, "sign-in", around)
}
