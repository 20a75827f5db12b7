//go:build unix

package store

import "golang.org/x/sys/unix"

func freeDisk(dir string) (uint64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return uint64(stat.Bavail) * uint64(stat.Bsize), err //nolint:unconvert // the fields' types differ between systems
}
