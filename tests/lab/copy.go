package lab

import (
	"fmt"
	"os"
	"path/filepath"
)

// Share copies a file of the host to a path under [Shared] or [Home], with its permissions.
func (l *Lab) Share(file, path string) error {
	target := l.HostPath(path)
	if target == "" {
		return fmt.Errorf("cannot share %s as %s: machines see only %s and %s", file, path, Shared, Home)
	}
	if err := copyFile(file, target); err != nil {
		return fmt.Errorf("cannot share %s: %w", file, err)
	}
	return nil
}

func copyFile(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	// A program that is running can be replaced, but not written to.
	_ = os.Remove(to)
	return os.WriteFile(to, content, info.Mode().Perm())
}
