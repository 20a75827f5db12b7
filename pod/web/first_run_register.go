package web

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/keys"
	"github.com/souk-market/souk/pod/setup"
	"github.com/souk-market/souk/protocol"
)

// keyProof is how many of the secret key's last characters show that it was saved.
const keyProof = 6

type profileForm struct {
	Name, About, Relays, Listen, PublicURL string
	AllowPrivate                           bool
	Services                               []serviceForm
}

func (f *FirstRun) showProfile(v *visit) error {
	c := f.draft
	form := profileForm{c.Name, c.About, strings.Join(c.Relays, "\n"), c.Selling.Listen, c.Selling.PublicURL, c.Peers.AllowPrivate, nil}
	for _, service := range c.Services {
		form.Services = append(form.Services, formOf(service))
	}
	if len(form.Services) == 0 {
		form.Services = []serviceForm{{}}
	}
	return v.show("first-profile", form)
}

func (f *FirstRun) saveProfile(v *visit) error {
	form := profileForm{v.text("name"), v.text("about"), v.text("relays"), v.text("listen"), v.text("public_url"), v.text("private") != "", serviceForms(v)}
	if v.text("add") != "" {
		form.Services = append(form.Services, serviceForm{})
		return v.show("first-profile", form)
	}
	c := f.draft
	c.Name, c.About, c.Relays, c.Services = form.Name, form.About, splitList(form.Relays), nil
	c.Selling.Listen, c.Selling.PublicURL, c.Peers.AllowPrivate = form.Listen, form.PublicURL, form.AllowPrivate
	for _, typed := range form.Services {
		if typed == (serviceForm{}) {
			continue
		}
		var earlier config.Service
		if i, err := findService(f.draft, typed.ID); err == nil {
			earlier = f.draft.Services[i]
		}
		service, err := typed.over(earlier)
		if err != nil {
			return v.showAgain("first-profile", form, err)
		}
		c.Services = append(c.Services, service)
	}
	if err := setup.Check(f.dir, c); err != nil {
		return v.showAgain("first-profile", form, err)
	}
	f.draft = c
	return v.goTo("key")
}

func (f *FirstRun) showKey(v *visit) error {
	if !setup.IsRegistered(f.dir) {
		return v.show("first-passphrase", keys.Exists(f.dir))
	}
	return v.show("first-key", struct {
		PubKey, Nsec string
		Proof        int
	}{f.vault.PubKey(), f.vault.Nsec(), keyProof})
}

func (f *FirstRun) makeKey(v *visit) error {
	if setup.IsRegistered(f.dir) {
		return v.goTo("key")
	}
	passphrase, recovered := v.PostFormValue("passphrase"), keys.Exists(f.dir)
	if !recovered && passphrase != v.PostFormValue("again") {
		return v.showAgain("first-passphrase", recovered, errors.New("the two passphrases differ"))
	}
	vault, err := setup.Create(f.dir, f.draft, passphrase)
	if err != nil {
		return v.showAgain("first-passphrase", recovered, err)
	}
	f.vault = vault
	credential, err := keys.OwnerCredential(f.dir, passphrase)
	if err != nil {
		return err
	}
	v.session.credential.Store(credential)
	delivery, err := setup.Announce(v.Context(), f.dir, vault)
	if err == nil && delivery.Accepted() == 0 {
		err = fmt.Errorf("no relay has taken the profile yet, so the pod will keep trying once it runs (%w)", delivery.Err())
	}
	return v.report("key", "Your profile and listings are published on "+english.Plural(delivery.Accepted(), "relay", "")+".", err)
}

func (f *FirstRun) downloadKey(v *visit) error {
	if f.vault == nil {
		return errNoPage
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="souk-pod-key.txt"`)
	fmt.Fprintf(v.w, "Public key  %s\nSecret key  %s\n", protocol.Npub(f.vault.PubKey()), f.vault.Nsec())
	return nil
}

func (f *FirstRun) confirmKey(v *visit) error {
	if typed := strings.ToLower(v.text("ending")); f.vault == nil || len(typed) < keyProof || !strings.HasSuffix(f.vault.Nsec(), typed) {
		return v.report("key", "", errors.New("that is not how the secret key ends; check the copy that you saved"))
	}
	f.keySaved = true
	return v.goTo("instructions")
}
