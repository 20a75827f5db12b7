// Package corpus makes the signed events that the benchmarks publish, and
// says what a relay that holds them must answer.
//
// A recipe with the same name and count gives the same keys and layout
// on every machine. Signing is slow, so sets are kept in the user's cache.
package corpus

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/sync/errgroup"

	"github.com/souk-market/souk/internal/bench"
	"github.com/souk-market/souk/internal/bench/wire"
)

// version changes whenever a recipe does, so that no stale set is read.
const version = 1

// Recipe describes a set of events.
type Recipe struct {
	Name  string // also keeps its keys and hashtags apart from other recipes'
	Count int
	// maker returns the function that builds and signs event i, dated at.
	maker func(Recipe) func(i int, at time.Time) *nostr.Event
}

// Set is signed events, oldest first, one second apart.
type Set struct {
	Recipe
	events  [][]byte
	mapping []byte
}

// Event returns the JSON of event i.
func (s *Set) Event(i int) []byte { return s.events[i] }

// ID returns the id of event i, in hex.
func (s *Set) ID(i int) []byte { return wire.ID(s.events[i]) }

// Close releases the set. Nothing that it returned may be used afterwards.
func (s *Set) Close() error {
	if s.mapping == nil {
		return nil
	}
	return syscall.Munmap(s.mapping)
}

// Fresh signs a set that no relay has seen, ending at now.
func (r Recipe) Fresh(ctx context.Context, now time.Time) (*Set, error) {
	r.Name = fmt.Sprintf("%s%x", r.Name, now.UnixNano())
	var lines bytes.Buffer
	if err := r.write(ctx, &lines, now); err != nil {
		return nil, err
	}
	return &Set{Recipe: r, events: split(lines.Bytes())}, nil
}

// Cached returns the set that ends at the start of now's month, calling
// signing first if it has to be made. Relays refuse very old events, so each
// month replaces the last. The file is JSON lines, as `souk import` reads them.
func (r Recipe) Cached(ctx context.Context, now time.Time, signing func()) (*Set, error) {
	dir, err := bench.CacheDir()
	if err != nil {
		return nil, err
	}
	year, month, _ := now.UTC().Date()
	end := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	suffix := fmt.Sprintf(".v%d.%s.events.jsonl", version, end.Format("2006-01"))
	path := filepath.Join(dir, fmt.Sprintf("%s-%d%s", r.Name, r.Count, suffix))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		signing()
		if err := errors.Join(removeOutdated(dir, suffix), r.save(ctx, path, end)); err != nil {
			return nil, err
		}
	}
	set, err := r.open(path)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; delete it and run again", path, err)
	}
	return set, nil
}

func removeOutdated(dir, currentSuffix string) error {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if name := file.Name(); strings.HasSuffix(name, ".events.jsonl") && !strings.HasSuffix(name, currentSuffix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

func (r Recipe) save(ctx context.Context, path string, end time.Time) error {
	file, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // at worst a temporary file stays in the cache
	out := bufio.NewWriterSize(file, 1<<20)
	if err := errors.Join(r.write(ctx, out, end), out.Flush()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// write signs on all cores, a block at a time.
func (r Recipe) write(ctx context.Context, out io.Writer, end time.Time) error {
	const blockSize = 4096
	event, cores := r.maker(r), runtime.GOMAXPROCS(0)
	for first := 0; first < r.Count; first += blockSize {
		lines := make([]string, min(blockSize, r.Count-first))
		var signers errgroup.Group
		for core := range cores {
			signers.Go(func() error {
				for i := core; i < len(lines); i += cores {
					lines[i] = event(first+i, end.Add(time.Duration(first+i-r.Count)*time.Second)).String() + "\n"
				}
				return ctx.Err()
			})
		}
		if err := signers.Wait(); err != nil {
			return err
		}
		if _, err := io.WriteString(out, strings.Join(lines, "")); err != nil {
			return err
		}
	}
	return nil
}

// open maps the file, so that a gigabyte of events is shared with the page cache.
func (r Recipe) open(path string) (*Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	mapping, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	set := &Set{Recipe: r, events: split(mapping), mapping: mapping}
	if len(set.events) != r.Count {
		return nil, errors.Join(fmt.Errorf("it has %d events, not %d", len(set.events), r.Count), set.Close())
	}
	return set, nil
}

// split returns the whole lines, without their ends.
func split(text []byte) [][]byte {
	lines := bytes.Split(text, []byte("\n"))
	return lines[:len(lines)-1]
}
