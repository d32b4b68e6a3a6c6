// Package tests drives the real plugin binary, as a user would. Under "make test-cuda" the driver
// is the stand-in of ../testdata/standin. In the GPU bundle it is NVIDIA's, and the tests that
// need the stand-in's tricks are skipped.
package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/host"
)

var (
	pluginFile = os.Getenv("GOHAL_CUDA_PLUGIN")
	standinDir = os.Getenv("GOHAL_CUDA_STANDIN")
)

// machine is a plugin with the driver and the libraries that it is to find.
type machine struct {
	t       testing.TB
	plugin  string
	log     string
	options hal.Options
}

// anyMachine has the stand-in, with these of its settings, or else a real GPU.
func anyMachine(t testing.TB, settings ...string) *machine {
	if pluginFile == "" {
		t.Skip("GOHAL_CUDA_PLUGIN is not set; run make test-cuda")
	}
	if standinDir == "" {
		return &machine{t: t, plugin: pluginFile, options: hal.Options{}}
	}
	return standin(t, settings...)
}

// standin fails the test if the plugin misuses the driver.
func standin(t testing.TB, settings ...string) *machine {
	if standinDir == "" {
		t.Skip("this needs the stand-in driver; run make test-cuda")
	}
	dir := t.TempDir()
	m := &machine{t: t, plugin: filepath.Join(dir, "gohal-plugin-cuda"), log: filepath.Join(dir, "log"), options: hal.Options{
		"libraries": filepath.Join(standinDir, "nvrtc") + ":" + filepath.Join(standinDir, "cublas"),
		"cache":     filepath.Join(standinDir, "cache"),
	}}
	script := fmt.Sprintf("#!/bin/sh\nexport LD_LIBRARY_PATH='%s/driver' GOHAL_STANDIN_LOG='%s'\n", standinDir, m.log)
	for _, setting := range settings {
		script += "export GOHAL_STANDIN_" + setting + "\n"
	}
	must(t, os.WriteFile(m.plugin, []byte(script+"exec '"+pluginFile+"'\n"), 0o700))
	t.Cleanup(func() {
		for _, line := range m.events("violation") {
			t.Error(line)
		}
	})
	return m
}

// with sets options, given as names and values.
func (m *machine) with(options ...string) *machine {
	for i := 0; i < len(options); i += 2 {
		m.options[options[i]] = options[i+1]
	}
	return m
}

// events returns the lines of the stand-in's log that start with prefix.
func (m *machine) events(prefix string) (lines []string) {
	text, _ := os.ReadFile(m.log) // there is none before the first event
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, prefix) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func (m *machine) expect(event string, count int) {
	m.t.Helper()
	if got := m.events(event); standinDir != "" && len(got) != count {
		m.t.Errorf("the driver saw %q %d times, want %d", event, len(got), count)
	}
}

// patience is generous, because the stand-in is slow and shows no progress within a kernel.
const patience = 5 * time.Minute

func (m *machine) runtime() *host.Runtime {
	rt, err := host.Open(m.t.Context(), host.Config{
		PluginDirs: []string{filepath.Dir(m.plugin)}, Options: map[string]hal.Options{"cuda": m.options},
		StartTimeout: patience, HangTimeout: patience,
	})
	must(m.t, err)
	m.t.Cleanup(func() { must(m.t, rt.Close()) })
	return rt
}

func (m *machine) stream() *host.Stream {
	device, err := m.runtime().Device(m.t.Context(), "cuda")
	must(m.t, err)
	return device.NewStream()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
