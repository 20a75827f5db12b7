//go:build interop

// Package browsertest drives a real Chromium for tests of Souk's pages.
//
// It finds the browser on PATH, or at $SOUK_CHROMIUM. A script error, a breach
// of the content security policy or a dialog fails the test. Screenshots are
// kept in $SOUK_SCREENSHOTS if that names a folder.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

const patience = 2 * time.Minute

// Screen is a device and its colour scheme.
type Screen struct {
	Name          string
	Width, Height int64
	Scheme        string
}

// Screens are those on which every page must look right. A new Browser has the first.
var Screens = []Screen{
	{"desktop-light", 1280, 860, "light"}, {"desktop-dark", 1280, 860, "dark"},
	{"phone-light", 375, 740, "light"}, {"phone-dark", 375, 740, "dark"},
}

// Browser is one tab. Selectors are CSS, and wait for their element.
type Browser struct {
	t   testing.TB
	tab context.Context

	mu       sync.Mutex
	problems []string
}

// Start opens a browser that closes when the test ends.
func Start(t testing.TB) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		// Nothing but loopback resolves, so a page cannot depend on another host.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	if path := os.Getenv("SOUK_CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	b := &Browser{t: t}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	tab, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.watch))
	b.tab = tab
	t.Cleanup(func() {
		closeTab()
		release()
		b.mu.Lock()
		defer b.mu.Unlock()
		require.Empty(t, b.problems, "the browser complained")
	})
	require.NoError(t, chromedp.Do(tab), "start Chromium; install it, or set SOUK_CHROMIUM to its path")
	b.Use(Screens[0])
	return b
}

func (b *Browser) watch(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		b.problems = append(b.problems, "exception: "+event.ExceptionDetails.Text)
	case *page.EventJavascriptDialogOpening:
		b.problems = append(b.problems, "dialog: "+event.Message)
	case *log.EventEntryAdded:
		// A page that answers 4xx on purpose is logged as a network error.
		if entry := event.Entry; entry.Level == "error" && (entry.Source != "network" || strings.Contains(entry.URL, "/assets/")) {
			b.problems = append(b.problems, entry.Text+" "+entry.URL)
		}
	}
}

// Run performs any chromedp action, which must succeed.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return value
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](b *Browser, expression string) T {
	b.t.Helper()
	return Run(b, chromedp.Evaluate[T](expression))
}

// Use switches to another screen.
func (b *Browser) Use(screen Screen) {
	b.t.Helper()
	Run(b, chromedp.EmulateViewport(screen.Width, screen.Height))
	scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.Scheme}}
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: scheme})
	require.NoError(b.t, err)
}

// Open loads a page and returns its HTTP status.
func (b *Browser) Open(url string) int {
	b.t.Helper()
	return int(Run(b, chromedp.NavigateResponse(url)).Status)
}

// Follow clicks a link or a submit button, waits for the next page and returns its HTTP status.
func (b *Browser) Follow(selector string) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
	require.NoError(b.t, err, "follow %s", selector)
	return int(response.Status)
}

// Click clicks something that stays on the page.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	Run(b, chromedp.Click(chromedp.CSS(selector)))
}

// Type replaces the text of a field.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	Run(b, chromedp.WaitVisible(chromedp.CSS(selector)))
	Eval[string](b, fmt.Sprintf(`document.querySelector(%q).value = ""`, selector))
	Run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Text returns the visible text of the first match.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Run(b, chromedp.Text(chromedp.CSS(selector)))
}

// Texts returns the text of every match, without waiting for one.
func (b *Browser) Texts(selector string) []string {
	b.t.Helper()
	return Eval[[]string](b, fmt.Sprintf(`Array.from(document.querySelectorAll(%q), e => e.textContent.trim())`, selector))
}

// Inspect checks on every screen that the page does not scroll sideways, and
// takes its screenshots if they are wanted.
func (b *Browser) Inspect(name string) {
	b.t.Helper()
	for _, screen := range Screens {
		b.Use(screen)
		if folder := os.Getenv("SOUK_SCREENSHOTS"); folder != "" {
			picture := Run(b, chromedp.FullScreenshot(100))
			require.NoError(b.t, os.WriteFile(filepath.Join(folder, name+"-"+screen.Name+".png"), picture, 0o644))
		}
		require.LessOrEqual(b.t, Eval[int64](b, `document.documentElement.scrollWidth`), screen.Width, "%s is too wide for %s", name, screen.Name)
	}
	b.Use(Screens[0])
}
