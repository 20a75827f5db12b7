package pod

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/souk-market/souk/internal/durable"
	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/ledger"
)

// Backup copies a pod, running or not, to a new folder that is itself a pod's folder. Its keys stay encrypted.
func Backup(ctx context.Context, book *ledger.Ledger, dir, to string) error {
	to = filepath.Clean(to)
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s exists; name a new folder for the backup", to)
	}
	// The folder gets its name only when it is whole.
	partial, err := os.MkdirTemp(filepath.Dir(to), ".partial-backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	names, _ := fs.Glob(os.DirFS(dir), "keys/*") // a folder that cannot be read gives none
	if len(names) == 0 {
		return fmt.Errorf("no key can be read in %s", dir)
	}
	for _, name := range append(names, config.FileName) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = durable.Replace(filepath.Join(partial, name), content) // Create needs hard links, which a USB stick may lack
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a key that was just recovered has no settings
			return err
		}
	}
	if err := book.Backup(ctx, filepath.Join(partial, ledger.FileName)); err != nil {
		return err
	}
	if err := durable.SyncDir(partial); err != nil {
		return err
	}
	if err := os.Rename(partial, to); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(to))
}
