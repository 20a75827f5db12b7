package web

import (
	"fmt"
	"slices"

	"github.com/souk-market/souk/pod/config"
)

type listingsPage struct {
	Name, About string
	Services    []config.Service
}

type listingPage struct {
	Was  string // the id of the service being edited
	Form serviceForm
}

func (d *dashboard) showListings(v *visit) error {
	settings := d.pod.Config()
	return v.show("listings", listingsPage{settings.Name, settings.About, settings.Services})
}

func (d *dashboard) saveProfile(v *visit) error {
	page := listingsPage{v.text("name"), v.text("about"), d.pod.Config().Services}
	if err := d.pod.Edit(func(c *config.Config) error { c.Name, c.About = page.Name, page.About; return nil }); err != nil {
		return v.showAgain("listings", page, err)
	}
	return v.report("listings", "The profile is saved, and on its way to the relays.", nil)
}

func findService(settings config.Config, id string) (int, error) {
	if i := slices.IndexFunc(settings.Services, func(s config.Service) bool { return s.ID == id }); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("the pod sells no %q: %w", id, errNoPage)
}

func (d *dashboard) showListing(v *visit) error {
	page, settings := listingPage{Was: v.text("id")}, d.pod.Config()
	if page.Was != "" {
		i, err := findService(settings, page.Was)
		if err != nil {
			return err
		}
		page.Form = formOf(settings.Services[i])
	}
	return v.show("listing", page)
}

func (d *dashboard) saveListing(v *visit) error {
	forms := serviceForms(v)
	if len(forms) != 1 {
		return errNoPage
	}
	page := listingPage{v.text("was"), forms[0]}
	err := d.pod.Edit(func(c *config.Config) (err error) {
		i := len(c.Services)
		if page.Was == "" {
			c.Services = append(c.Services, config.Service{})
		} else if i, err = findService(*c, page.Was); err != nil {
			return err
		}
		c.Services[i], err = page.Form.over(c.Services[i])
		return err
	})
	if err != nil {
		return v.showAgain("listing", page, err)
	}
	return v.report("listings", "The listing is saved, and on its way to the relays.", nil)
}

func (d *dashboard) withdraw(v *visit) error {
	return v.report("listings", "The listing is withdrawn.", d.pod.Edit(func(c *config.Config) error {
		i, err := findService(*c, v.text("id"))
		if err == nil {
			c.Services = slices.Delete(c.Services, i, i+1)
		}
		return err
	}))
}
