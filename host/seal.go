package host

import (
	"context"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/host/internal/deadline"
	"github.com/gohal/gohal/host/internal/place"
	"github.com/gohal/gohal/internal/wire"
)

// sealWeights seals the stages that go to other processes.
func (p *placement) sealWeights(ctx context.Context, schedule *place.Schedule) error {
	var graphs []**graph.Graph
	for _, st := range schedule.Stages {
		if p.devices[st.Device].session.latest().instance.process != nil {
			graphs = append(graphs, &st.Graph)
		}
	}
	return seal(ctx, graphs...)
}

// seal replaces graphs by ones whose weights are off the Go heap, in one file that a plugin can
// read but not spoil: it is what a restart loads again.
func seal(ctx context.Context, graphs ...**graph.Graph) error {
	weights := &graph.Graph{}
	for _, g := range graphs {
		for _, t := range (*g).Constants() {
			weights.Outputs = append(weights.Outputs, graph.Output{Value: graph.Constant(t)})
		}
	}
	if len(weights.Outputs) == 0 {
		return nil
	}
	sealed, err := deadline.Within(ctx, func() (*graph.Graph, error) { return wire.Seal(weights) })
	if err != nil {
		return err
	}
	moved := map[*hal.Tensor]*hal.Tensor{}
	for i, out := range weights.Outputs {
		moved[out.Value.Const] = sealed.Outputs[i].Value.Const
	}
	for _, g := range graphs {
		if *g, err = graph.ReplaceConstants(*g, func(t *hal.Tensor) *hal.Tensor { return moved[t] }); err != nil {
			return err
		}
	}
	return nil
}
