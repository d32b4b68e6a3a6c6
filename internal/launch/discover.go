// Package launch finds plugin executables, starts them through go-plugin and
// sees that nothing of them is left afterwards. It does not restart anything:
// that is policy, and belongs to the host package.
package launch

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	// FilePrefix starts the file name of every plugin.
	FilePrefix = "gohal-plugin-"
	// PathVariable lists the folders to search before any other.
	PathVariable = "GOHAL_PLUGIN_PATH"
)

// Candidate is a file that is named like a plugin. Only starting it tells
// whether it is one.
type Candidate struct {
	// Name is NAME in gohal-plugin-NAME or gohal-plugin-NAME@ANYTHING. The
	// second form lets several versions share a folder.
	Name string
	// Path is absolute.
	Path string
}

// Discover lists the plugins in dirs, or, if there are none, in
// GOHAL_PLUGIN_PATH, beside the running executable and on PATH. It starts
// nothing. Candidates come in order of preference; a name appears once for
// each distinct file that bears it.
func Discover(dirs []string) []Candidate {
	if len(dirs) == 0 {
		dirs = defaultFolders()
	}
	var found []Candidate
	seen := map[string][]os.FileInfo{}
	for _, dir := range dirs {
		for _, c := range candidatesIn(dir) {
			info, err := os.Stat(c.Path)
			if err != nil || !info.Mode().IsRegular() {
				continue
			}
			if !slices.ContainsFunc(seen[c.Name], func(o os.FileInfo) bool { return os.SameFile(o, info) }) {
				seen[c.Name] = append(seen[c.Name], info)
				found = append(found, c)
			}
		}
	}
	return found
}

func defaultFolders() []string {
	dirs := filepath.SplitList(os.Getenv(PathVariable))
	if exe, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Dir(exe))
	}
	// A relative entry of PATH is the working folder by another name.
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func candidatesIn(dir string) []Candidate {
	if dir == "" {
		return nil
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(dir) // search paths routinely name folders that are absent
	var found []Candidate
	for _, entry := range entries {
		if name := NameOf(entry.Name()); name != "" {
			found = append(found, Candidate{Name: name, Path: filepath.Join(dir, entry.Name())})
		}
	}
	return found
}

// NameOf returns the plugin name that a file's name implies, or "".
func NameOf(path string) string {
	name, ok := strings.CutPrefix(filepath.Base(path), FilePrefix)
	if ok && runtime.GOOS == "windows" {
		name, ok = strings.CutSuffix(name, ".exe")
	}
	if !ok {
		return ""
	}
	name, _, _ = strings.Cut(name, "@")
	return name
}
