package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"sync"
	"time"

	"github.com/souk-market/souk/internal/bell"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/setup"
)

var steps = []string{"Profile", "Key", "Instructions", "Node", "Ready"}

// FirstRun takes an owner from an empty or undeployed folder to a running pod.
//
// Anyone on the machine can reach a loopback port, so an empty folder belongs
// to whoever first opens the link that only the terminal shows. Once there is
// a key, its passphrase takes the link's place.
type FirstRun struct {
	http.Handler
	dir    string
	door   *Door
	launch func(*keys.Vault) error

	// mu is held through each step, so that none is done twice.
	mu         sync.Mutex
	code       string // of the link, until it is used
	draft      config.Config
	vault      *keys.Vault
	keySaved   bool
	instructed bool
	launched   bool // or tried
}

// NewFirstRun serves the flow for dir, whose vault is nil if it is not open. The form starts
// from draft. launch starts the pod, and puts its dashboard in the flow's place.
func NewFirstRun(dir string, draft config.Config, vault *keys.Vault, door *Door, launch func(*keys.Vault) error) *FirstRun {
	f := &FirstRun{dir: dir, door: door, launch: launch, vault: vault, draft: draft}
	if !keys.Exists(dir) {
		f.code = rand.Text()
	}
	all := pages{}
	for route, page := range map[string]struct {
		step  int
		serve func(*visit) error
	}{
		"GET profile": {1, f.showProfile}, "POST profile": {1, f.saveProfile},
		"GET key": {2, f.showKey}, "POST key": {2, f.makeKey}, "GET key.txt": {2, f.downloadKey}, "POST key-saved": {2, f.confirmKey},
		"GET instructions": {3, f.showInstructions}, "POST instructions": {3, f.saveInstructions},
		"GET node": {4, f.showNode}, "POST node": {4, f.deploy}, "GET recipe": {4, showRecipe},
		"GET ": {len(steps), nil}, // always ahead, so it leads to the step that is due
	} {
		all[route] = func(v *visit) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			// A registered pod's profile is public, and is changed in the dashboard.
			if due, name := f.due(); page.step > due || page.step == 1 && setup.IsRegistered(dir) {
				return v.goTo(name)
			}
			v.frame.Step = page.step
			return page.serve(v)
		}
	}
	routes := door.guard(f, func(*visit) error { return nil }, all)
	routes.HandleFunc("GET /claim/{code}", f.claim)
	f.Handler = routes
	return f
}

// Entrance is the path at which the owner starts. It is a secret until it has been opened.
func (f *FirstRun) Entrance() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.code == "" {
		return "/"
	}
	return "/claim/" + f.code
}

func (f *FirstRun) due() (step int, page string) {
	switch registered := setup.IsRegistered(f.dir); {
	case !registered && f.draft.Name == "":
		return 1, "profile"
	case !registered || !f.keySaved:
		return 2, "key"
	case !f.instructed:
		return 3, "instructions"
	default:
		return 4, "node"
	}
}

func (f *FirstRun) claim(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.code == "" || keys.Exists(f.dir) || subtle.ConstantTimeCompare([]byte(r.PathValue("code")), []byte(f.code)) != 1 {
		showEntrance(w, http.StatusForbidden, f, "This link is wrong, or was already used.")
		return
	}
	f.code = ""
	f.door.admit(w, r, "")
}

func (f *FirstRun) entrance() entrance { return entrance{Unclaimed: !keys.Exists(f.dir)} }

func (f *FirstRun) openVault() *keys.Vault {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.vault
}

// credentialOf also opens a key that `souk-pod register` or a recovery made.
func (f *FirstRun) credentialOf(passphrase string) (string, error) {
	if vault := f.openVault(); vault == nil {
		opened, err := keys.Open(f.dir, passphrase)
		if err != nil {
			return "", err
		}
		f.mu.Lock()
		f.vault = opened
		f.mu.Unlock()
	} else if !vault.CheckPassphrase(passphrase) {
		return "", keys.ErrWrongPassphrase
	}
	return keys.OwnerCredential(f.dir, passphrase)
}

func (f *FirstRun) accepts(credential string) bool {
	if vault := f.openVault(); vault != nil {
		return vault.CheckPassphrase(credential)
	}
	return !keys.Exists(f.dir)
}

// Watch launches the pod if `souk-pod deploy` gives it a node first. It returns when there is nothing left to watch for.
func (f *FirstRun) Watch(ctx context.Context) error {
	for bell.Sleep(ctx, time.Second) {
		if over, err := f.launchIfDeployed(); over {
			return err
		}
	}
	return nil
}

func (f *FirstRun) launchIfDeployed() (over bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.launched || f.vault == nil || !setup.IsDeployed(f.vault) || !setup.IsRegistered(f.dir) {
		return f.launched, nil
	}
	return true, f.launch(f.vault)
}
