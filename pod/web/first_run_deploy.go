package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/lnd"
	"github.com/souk-market/souk/pod/setup"
)

func (f *FirstRun) showInstructions(v *visit) error {
	settings, err := config.Load(f.dir)
	if err != nil {
		return err
	}
	return v.show("first-instructions", settings.Instructions)
}

func (f *FirstRun) saveInstructions(v *visit) error {
	settings, err := config.Load(f.dir)
	if err != nil {
		return err
	}
	settings.Instructions = v.text("instructions")
	if err := settings.Save(f.dir); err != nil {
		return v.showAgain("first-instructions", settings.Instructions, err)
	}
	f.instructed = true
	return v.goTo("node")
}

// nodeForm never holds a credential, so none is sent back to the browser.
type nodeForm struct{ Way, Address, Cert, Macaroon string }

func nodeFormOf(v *visit) nodeForm {
	address, cert, macaroon := setup.UsualNode()
	form := nodeForm{cmp.Or(v.text("way"), "paths"), cmp.Or(v.text("address"), address), cert, macaroon}
	if v.text("way") == "paths" {
		form.Cert, form.Macaroon = v.text("cert"), v.text("macaroon")
	}
	return form
}

func (f *FirstRun) showNode(v *visit) error { return v.show("first-node", nodeFormOf(v)) }

func (f *FirstRun) deploy(v *visit) error {
	form := nodeFormOf(v)
	deployment, err := form.deployment(v)
	if err == nil {
		_, err = setup.Deploy(v.Context(), f.dir, f.vault, deployment)
	}
	if err != nil {
		return v.showAgain("first-node", form, fmt.Errorf("the node is not connected: %w", err))
	}
	f.launched = true
	if err := f.launch(f.vault); err != nil {
		return v.showAgain("first-node", form, fmt.Errorf("the node is connected, but the pod cannot start: %w", err))
	}
	return v.goTo("deployed")
}

func (form nodeForm) deployment(v *visit) (deployment setup.Deployment, err error) {
	switch form.Way {
	case "uri":
		deployment.Credentials, err = lnd.ParseConnectURI(v.text("uri"))
	case "uploads":
		deployment.Credentials.Address = form.Address
		if deployment.Credentials.Cert, err = upload(v, "cert"); err == nil {
			deployment.Credentials.Macaroon, err = upload(v, "macaroon")
		}
	default:
		deployment, err = setup.ReadCredentials(form.Address, form.Cert, form.Macaroon)
	}
	return deployment, err
}

// upload returns nothing for a file that was not chosen.
func upload(v *visit, name string) ([]byte, error) {
	file, _, err := v.FormFile(name)
	if errors.Is(err, http.ErrMissingFile) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
