package setup

import (
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"readgate/internal/config"
)

// KeepBinary returns a lasting place for a binary from npx's cache, and with write
// copies it there. The cache may be emptied, and a desktop app's PATH has no npx.
func KeepBinary(executable string, write bool) (string, error) {
	kept := filepath.Join(config.Resolve("", "~/.readgate/bin"), filepath.Base(executable))
	if !write {
		return kept, nil
	}
	original, err := os.Open(executable)
	if err != nil {
		return "", err
	}
	defer original.Close()
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return "", err
	}
	if err := atomic.WriteFile(kept, original); err != nil {
		return "", err
	}
	return kept, os.Chmod(kept, 0o700)
}
