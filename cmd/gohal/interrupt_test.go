package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
)

func TestAnInterruptedCommandKeepsItsTrace(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s := settings{pluginDirs: []string{t.TempDir()}, trace: filepath.Join(t.TempDir(), "trace.json")}
	err := s.withRuntime(ctx, func(rt *host.Runtime) error {
		modeltest.Check(ctx, rt, "../../examples/digits")
		interrupt()
		return ctx.Err()
	})
	if trace, _ := os.ReadFile(s.trace); !errors.Is(err, context.Canceled) || !strings.Contains(string(trace), "Softmax") {
		t.Errorf("got %v and the trace %s", err, trace)
	}
}
