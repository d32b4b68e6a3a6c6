package host

import (
	"context"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
)

type process interface {
	Backend() hal.Backend
	PID() int
	Done() <-chan struct{}
	Err() error
	Kill(error)
	Ping(context.Context) error
	Close(context.Context) error
}

func installed([]string) map[string][]source { return map[string][]source{} }

func startProcess(context.Context, string, source, *Config) (process, error) {
	return nil, hal.ErrUnsupported.Errorf("plugin processes cannot be started")
}

func seal(g *graph.Graph) (*graph.Graph, error) { return g, nil }
