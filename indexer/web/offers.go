package web

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/souk-market/souk/indexer"
	"github.com/souk-market/souk/protocol"
)

type offersPage struct {
	frame
	Request indexer.Request
	Page    indexer.Page
	Mistake string // in the search form
}

func (d *directory) serveOffers(w http.ResponseWriter, r *http.Request) {
	form := r.URL.Query()
	request := indexer.Request{
		Tags: protocol.FoldHashtags(form["tag"]), Text: strings.TrimSpace(form.Get("q")),
		MaxPrice: strings.TrimSpace(form.Get("max_price")), Cursor: form.Get("cursor"),
	}
	if provider, ok := namedProvider(request.Text); ok {
		http.Redirect(w, r, providerURL(provider), http.StatusSeeOther)
		return
	}
	page, status := offersPage{Request: request}, http.StatusOK
	var err error
	if page.frame, err = d.frame(r); err == nil {
		page.Page, err = d.indexer.Find(r.Context(), request)
	}
	if errors.As(err, new(indexer.InputError)) {
		page.Mistake, status = strings.TrimPrefix(err.Error(), "max_price: "), http.StatusBadRequest
	} else if err != nil {
		d.fail(w, r, err)
		return
	}
	site.Render(w, status, "offers", page)
}

// namedProvider recognizes a key or an address that was pasted into the search box.
func namedProvider(text string) (string, bool) {
	if address, err := protocol.ParseAddress(text); err == nil {
		return address.Provider, true
	}
	key, err := protocol.ParsePubKey(text)
	return key, err == nil
}

// Filtered reports whether the visitor asked for less than everything.
func (p offersPage) Filtered() bool {
	return len(p.Request.Tags) > 0 || p.Request.Text != "" || p.Request.MaxPrice != ""
}

// Chosen reports whether the search is narrowed to a hashtag.
func (p offersPage) Chosen(tag string) bool { return slices.Contains(p.Request.Tags, tag) }

// Only links to this search with one hashtag in place of those chosen.
func (p offersPage) Only(tag string) string { return p.link([]string{tag}, "") }

// Without links to this search less one hashtag.
func (p offersPage) Without(tag string) string {
	return p.link(slices.DeleteFunc(slices.Clone(p.Request.Tags), func(t string) bool { return t == tag }), "")
}

// From links to another page of this search.
func (p offersPage) From(cursor string) string { return p.link(p.Request.Tags, cursor) }

func (p offersPage) link(tags []string, cursor string) string {
	query := url.Values{"tag": tags}
	for name, value := range map[string]string{"q": p.Request.Text, "max_price": p.Request.MaxPrice, "cursor": cursor} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return (&url.URL{Path: "/", RawQuery: query.Encode()}).String()
}
