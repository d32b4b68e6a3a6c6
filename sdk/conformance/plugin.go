package conformance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/launch"
)

// The transports to a plugin.
const (
	Ring = "ring" // commands and tensors in shared memory
	GRPC = "grpc" // the portable one
)

// startPlugin never settles for another transport than the one that is asked for.
func startPlugin(ctx context.Context, config *Config) (*launch.Plugin, error) {
	path, err := filepath.Abs(config.Plugin)
	if err != nil {
		return nil, err
	}
	plugin, err := launch.Start(ctx, launch.Config{Path: path, Portable: config.Transport == GRPC})
	if err == nil && config.Transport == Ring && !plugin.SharesMemory() {
		_ = plugin.Close(ctx)
		return nil, hal.ErrUnsupported.Errorf("%s shares no memory with this host; try the transport %q", path, GRPC)
	}
	return plugin, err
}

func transportOf(plugin *launch.Plugin) string {
	switch {
	case plugin == nil:
		return ""
	case plugin.SharesMemory():
		return Ring
	}
	return GRPC
}

// checkDescriptorLeaks counts the open files of the plugin's process as handles come and go.
func checkDescriptorLeaks(w worker) {
	if w.plugin == nil {
		w.decline("the backend has no process of its own")
	}
	count := func() int {
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", w.plugin.PID()))
		if err != nil {
			w.decline(err.Error())
		}
		return len(files)
	}
	w.handleLifetime() // a process may keep what it opens on first use
	before := count()
	const handles = 16
	for range handles {
		w.handleLifetime()
	}
	w.eventually(func() string {
		// A leak loses a file or more with each handle; a few may also come or go late, once.
		if after := count(); after >= before+handles/2 {
			return fmt.Sprintf("after %d handles were closed, the plugin's open files went from %d to %d", handles, before, after)
		}
		return ""
	})
}
