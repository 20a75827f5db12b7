package relay

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/souk-market/souk/internal/durable"
	"github.com/souk-market/souk/relay/store"
)

// A backup is a tar archive in zstd, whose checksum covers it all. It has these entries, in this order.
const (
	formatEntry  = "souk-backup"
	backupFormat = "1"
	filesFolder  = "files/"  // the data directory's other files, such as the indexer's key
	storeFolder  = "events/" // the store's dump
)

// Backup writes the data directory as of one moment, while the relay goes on serving.
// Files whose names start with a dot belong to the running process and are left out.
func (r *Relay) Backup(ctx context.Context, output io.Writer) error {
	compressed, err := zstd.NewWriter(output, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressed)
	add := func(name string, content []byte) error {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: r.opts.Now()})
		if err == nil {
			_, err = archive.Write(content)
		}
		return err
	}
	if err := add(formatEntry, []byte(backupFormat)); err != nil {
		return err
	}
	if err := addFiles(r.opts.Dir, add); err != nil {
		return err
	}
	view := r.store.CopyingView()
	defer view.Close()
	chunks := 0
	err = view.Dump(ctx, func(chunk []byte) error {
		chunks++
		return add(fmt.Sprintf("%s%06d", storeFolder, chunks), chunk)
	})
	if err != nil {
		return err // left without its checksum, what was written cannot pass for a backup
	}
	return errors.Join(archive.Close(), compressed.Close())
}

// maxFileBytes keeps out of a backup the earlier backups and exports that were saved in the data directory.
const maxFileBytes = 1 << 20

func addFiles(dir string, add func(name string, content []byte) error) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes || entry.Name()[0] == '.' {
			continue
		}
		content, err := os.ReadFile(path)
		if err == nil {
			err = add(filesFolder+entry.Name(), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Restore fills a data directory from a backup. It overwrites nothing, and from a damaged backup it makes nothing.
func Restore(ctx context.Context, input io.Reader, dir string) error {
	if err := refuseExisting(StoreDir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(dir, ".restore-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := unpack(ctx, input, staging); err != nil {
		return err
	}
	// Opening it is what checks the store's format.
	restored, err := store.Open(StoreDir(staging), store.Options{})
	if err != nil {
		return err
	}
	if err := restored.Close(); err != nil {
		return err
	}
	entries, err := os.ReadDir(staging)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		from, to := filepath.Join(staging, entry.Name()), filepath.Join(dir, entry.Name())
		if entry.IsDir() || sameContent(from, to) { // a container may have the indexer's key mounted there
			continue
		}
		if err := refuseExisting(to); err != nil {
			return err
		}
		names = append(names, entry.Name())
	}
	// The store comes last, so that a restore that is cut short can be run again.
	for _, name := range append(names, StoreDir("")) {
		if err := os.Rename(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return durable.SyncDir(dir)
}

func sameContent(a, b string) bool {
	first, firstErr := os.ReadFile(a)
	second, secondErr := os.ReadFile(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

func refuseExisting(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("%s exists, and restoring overwrites nothing; restore into a new directory", path)
}

func unpack(ctx context.Context, input io.Reader, dir string) error {
	decompressed, err := zstd.NewReader(input, zstd.WithDecoderMaxWindow(64<<20))
	if err != nil {
		return err
	}
	defer decompressed.Close()
	archive := tar.NewReader(decompressed)
	next := func() (name string, content []byte, err error) {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			if _, err = io.Copy(io.Discard, decompressed); err == nil { // the checksum comes last
				return "", nil, io.EOF
			}
		case err == nil && header.Size > store.MaxDumpChunk:
			err = errors.New("an entry is too large")
		case err == nil:
			if content, err = io.ReadAll(archive); err == nil {
				return header.Name, content, ctx.Err()
			}
		}
		return "", nil, fmt.Errorf("the backup is damaged or cut short: %w", err)
	}

	switch name, format, _ := next(); {
	case name != formatEntry:
		return errors.New("this is not a backup made by `souk backup`, or its start is damaged; for JSON lines, use `souk import`")
	case string(format) != backupFormat:
		return fmt.Errorf("the backup has format %.10q and this release reads format %s; use a later release", format, backupFormat)
	}
	return store.Load(StoreDir(dir), func() ([]byte, error) {
		for {
			name, content, err := next()
			if err != nil || strings.HasPrefix(name, storeFolder) {
				return content, err
			}
			file, ok := strings.CutPrefix(name, filesFolder)
			if !ok || !filepath.IsLocal(file) || filepath.Base(file) != file {
				return nil, fmt.Errorf("the backup is damaged: it has an entry named %.100q", name)
			}
			if err := durable.Create(filepath.Join(dir, file), content); err != nil {
				return nil, err
			}
		}
	})
}
