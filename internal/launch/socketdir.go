package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	socketDirPrefix = "gohal-sock"
	// A socket's path holds 103 bytes on macOS; our folder and go-plugin's file take 38.
	maxTempDir = 64
	staleAfter = time.Hour
)

var sweepOnce sync.Once

// makeSocketDir makes a folder, private to this user, for a plugin to listen
// in. It exists only until the host has connected.
func makeSocketDir() (string, error) {
	base, err := filepath.Abs(os.TempDir())
	dir := ""
	if err == nil {
		dir, err = os.MkdirTemp(base, socketDirPrefix)
	}
	if runtime.GOOS != "windows" && (err != nil || len(base) > maxTempDir) {
		_ = os.Remove(dir)
		dir, err = os.MkdirTemp("/tmp", socketDirPrefix)
	}
	if err != nil {
		return "", fmt.Errorf("no folder for its socket; set TMPDIR to a short, writable one: %w", err)
	}
	sweepOnce.Do(func() { sweep(filepath.Dir(dir)) })
	return dir, nil
}

// sweep removes the folders of hosts that were killed while starting a plugin.
func sweep(base string) {
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), socketDirPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleAfter {
			_ = os.RemoveAll(filepath.Join(base, entry.Name()))
		}
	}
}
