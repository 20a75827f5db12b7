// Package look gives Souk's web pages one appearance: a stylesheet, a layout,
// security headers and charts drawn on the server.
//
// Everything is embedded, so a page loads nothing from another host. The
// content security policy forbids inline scripts and styles.
package look

import (
	"bytes"
	"embed"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"path"
	"strings"
)

//go:embed templates
var templates embed.FS

// Site is a set of pages in the common layout.
type Site struct {
	pages map[string]*template.Template
}

// NewSite parses the files that match pattern, and panics if one is malformed.
//
// Each file is a page, named after the file without its extension, and defines
// the templates "title" and "main". The file shared.html is no page: it holds
// what all pages may use, such as the layout's blocks "head", "home", "brand",
// "nav" and "footer". Pages may call funcs and those of this package's funcs.go.
func NewSite(files fs.FS, pattern string, funcs template.FuncMap) *Site {
	layout := template.Must(template.New("layout.html").Funcs(commonFuncs).Funcs(funcs).ParseFS(templates, "templates/layout.html"))
	template.Must(layout.ParseFS(files, path.Join(path.Dir(pattern), "shared.html")))
	names, err := fs.Glob(files, pattern)
	if err != nil {
		panic(err)
	}
	site := &Site{pages: map[string]*template.Template{}}
	for _, name := range names {
		page := strings.TrimSuffix(path.Base(name), path.Ext(name))
		site.pages[page] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return site
}

// Render answers with a whole page, or with an error and no part of it.
func (s *Site) Render(w http.ResponseWriter, status int, page string, data any) {
	var body bytes.Buffer
	if err := s.pages[page].Execute(&body, data); err != nil {
		slog.Error("cannot render a page", "page", page, "error", err)
		http.Error(w, "This page could not be shown. The server's log says why.", http.StatusInternalServerError)
		return
	}
	secure(w.Header())
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // The visitor left.
}

func secure(header http.Header) {
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; "+
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	// With no-referrer, browsers would send "Origin: null" with a page's own forms.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
}
