// Package versions_test runs hosts and plugins of different versions against each other, as real
// executables built from testdata/peer.
package versions_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gohal/gohal/internal/launch"
)

// pinned is the commit of the oldest release that must keep working. Move it only with the
// protocol's major version.
const pinned = "8df14c5fbd6febaabaee7b335fb93dbc7b911eac"

const root = "../.."

// scratch holds the builds, which the tests share.
var scratch string

func TestMain(m *testing.M) {
	switch launch.NameOf(os.Args[0]) {
	case "dies":
		fmt.Fprintln(os.Stderr, "libacme.so is missing")
		os.Exit(7)
	case "hangs":
		fmt.Fprintln(os.Stderr, "waiting for the card")
		time.Sleep(time.Hour)
	case "other":
		fmt.Println("usage: other FILE")
		os.Exit(0)
	}
	var err error
	if scratch, err = os.MkdirTemp("", "gohal-versions"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// release is one build of the peer.
type release struct {
	name, version string
	build         func() (path string, err error)
}

// edit changes one place in a file of the working tree, for one build.
type edit struct{ file, pattern, replacement string }

var (
	past    = newRelease("past", "1.0.0")
	present = newRelease("present", "1.1.0")

	// The future has a core operator, a composite one and a command that the others never heard of.
	future = newRelease("future", "1.10.0",
		edit{"hal/version.go", `ProtocolMinor = \d+`, "ProtocolMinor = 99"},
		edit{"hal/op/elementwise.go", `"Abs"`, `"FutureAbs"`},
		edit{"hal/op/activation.go", `"Relu"`, `"FutureRelu"`},
		edit{"internal/wire/command/command.go", `(?s)\n\tStamp\b(.*)`, "\n\t_${1}\nconst Stamp Kind = 200\n"})

	nextMajor = newRelease("next-major", "2.0.0", edit{"hal/version.go", `ProtocolMajor = \d+`, "ProtocolMajor = 77"})
)

var errNoHistory = errors.New("this checkout lacks the pinned commit " + pinned + "; use a full git clone")

func newRelease(name, version string, edits ...edit) release {
	return release{name, version, sync.OnceValues(func() (_ string, err error) {
		dir, tree := filepath.Join(scratch, name), root
		overlay, err := writeOverlay(dir, edits)
		if name == "past" && err == nil {
			tree = filepath.Join(dir, "tree")
			err = extractPinned(tree)
		}
		if err != nil {
			return "", err
		}
		path := filepath.Join(dir, executable("peer"))
		_, err = output(tree, "go", "build", "-trimpath", "-buildvcs=false", "-overlay", overlay,
			"-ldflags", "-s -X main.version="+version, "-o", path, "./tests/versions/testdata/peer")
		return path, err
	})}
}

func executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

func output(dir, name string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "CGO_ENABLED=0")
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}

func extractPinned(tree string) error {
	if _, err := output(root, "git", "cat-file", "-e", pinned); err != nil {
		return errNoHistory
	}
	archive, err := output(root, "git", "archive", "--format=zip", "-0", pinned)
	if err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(tree, files)
}

// writeOverlay returns the file that tells the go command about some edits.
func writeOverlay(dir string, edits []edit) (string, error) {
	replace, err := map[string]string{}, os.Mkdir(dir, 0o755)
	for i, e := range edits {
		text, readErr := os.ReadFile(filepath.Join(root, e.file))
		pattern := regexp.MustCompile(e.pattern)
		if len(pattern.FindAll(text, 2)) != 1 {
			return "", errors.Join(readErr, fmt.Errorf("%s must match one place in %s", e.pattern, e.file))
		}
		replace[e.file] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		err = errors.Join(err, os.WriteFile(replace[e.file], pattern.ReplaceAll(text, []byte(e.replacement)), 0o644))
	}
	path := filepath.Join(dir, "overlay.json")
	text, jsonErr := json.Marshal(map[string]any{"Replace": replace})
	return path, errors.Join(err, jsonErr, os.WriteFile(path, text, 0o644))
}

func (r release) path(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds executables, which -short leaves out")
	}
	path, err := r.build()
	if errors.Is(err, errNoHistory) {
		t.Skip(err)
	}
	check(t, err)
	return path
}

// install copies an executable into a folder, as the plugin of that name.
func install(t *testing.T, from, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(from)
	check(t, err)
	path := filepath.Join(dir, executable(launch.FilePrefix+name))
	check(t, os.WriteFile(path, data, 0o755))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
