package pod

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/souk-market/souk/pod/config"
	"github.com/souk-market/souk/pod/ledger"
)

// Backup copies a pod, running or not, to a new folder that is itself a pod's folder. Its keys stay encrypted.
func Backup(ctx context.Context, book *ledger.Ledger, dir, to string) (err error) {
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
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch wanted := name == config.FileName || strings.HasPrefix(name+"/", "keys/"); {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && wanted:
			return os.Mkdir(filepath.Join(partial, name), 0o700)
		case entry.IsDir():
			return fs.SkipDir
		case !wanted:
			return nil
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		return renameio.WriteFile(filepath.Join(partial, name), content, 0o600)
	})
	if err != nil {
		return err
	}
	if err := book.Backup(ctx, filepath.Join(partial, ledger.FileName)); err != nil {
		return err
	}
	return os.Rename(partial, to)
}
