//go:build unix

package launch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func folderWith(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o755))
	}
	return dir
}

func TestDiscoveryOrder(t *testing.T) {
	configured := folderWith(t, "gohal-plugin-npu-sim", "gohal-plugin-", "readme")
	variable, path := folderWith(t, "gohal-plugin-a@2"), folderWith(t, "gohal-plugin-a", "gohal-plugin-b")
	check(t, os.Mkdir(filepath.Join(path, "gohal-plugin-folder"), 0o700))
	t.Chdir(folderWith(t, "gohal-plugin-planted"))
	t.Setenv(PathVariable, ":"+variable+":/missing")
	t.Setenv("PATH", ".::"+path+":"+variable)

	want := []Candidate{{"a", variable + "/gohal-plugin-a@2"}, {"a", path + "/gohal-plugin-a"}, {"b", path + "/gohal-plugin-b"}}
	if got := Discover(nil); !slices.Equal(got, want) {
		t.Errorf("by default: %v", got)
	}
	if got := Discover([]string{configured}); !slices.Equal(got, []Candidate{{"npu-sim", configured + "/gohal-plugin-npu-sim"}}) {
		t.Errorf("with a folder: %v", got)
	}
}

func TestTheExecutablesFolderComesBetweenTheVariableAndPath(t *testing.T) {
	exe, err := os.Executable()
	check(t, err)
	t.Setenv(PathVariable, "/first")
	t.Setenv("PATH", "/last")
	if got := defaultFolders(); !slices.Equal(got, []string{"/first", filepath.Dir(exe), "/last"}) {
		t.Error(got)
	}
}

func TestTwoVersionsRunSideBySide(t *testing.T) {
	exe, err := os.Executable()
	dir := t.TempDir()
	script := []byte("#!/bin/sh\nexec '" + exe + "'\n")
	check(t, errors.Join(err, os.Symlink(exe, dir+"/gohal-plugin-test@1"), os.WriteFile(dir+"/gohal-plugin-test@2", script, 0o755)))
	var versions []string
	for _, c := range Discover([]string{dir}) {
		versions = append(versions, start(t, Config{Path: c.Path}).Backend().Info().Version)
	}
	if !slices.Equal(versions, []string{"gohal-plugin-test@1", filepath.Base(exe)}) {
		t.Error(versions)
	}
}
