package main

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/host"
	"github.com/gohal/gohal/host/modeltest"
)

type portReport struct {
	Name  string   `json:"name"`
	DType string   `json:"dtype"`
	Shape []int    `json:"shape"` // null if the rank is not known
	Dims  []string `json:"dims,omitempty"`
}

func inspectCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show an ONNX model's inputs, outputs and operators",
		Long: `Show an ONNX model's inputs and outputs, the size of its weights, and its operators as gohal
gives them to a device: after import and optimisation.`,
		Example: "  gohal inspect model.onnx",
		Args:    oneArgument,
		RunE: action(func(ctx context.Context, args []string) error {
			g, err := modeltest.Open(ctx, args[0])
			if err == nil {
				g, err = graph.Optimize(g)
			}
			if err != nil {
				return err
			}
			return printGraph(g, s.json)
		}),
	}
}

func inputPorts(g *graph.Graph) []host.Port {
	ports := make([]host.Port, len(g.Inputs))
	for i, v := range g.Inputs {
		ports[i] = host.Port{Name: v.Name, Type: v.Type(), Dims: v.Dims}
	}
	return ports
}

func printGraph(g *graph.Graph, asJSON bool) error {
	var outputs []host.Port
	for _, out := range g.Outputs {
		outputs = append(outputs, host.Port{Name: out.Name, Type: out.Value.Type()})
	}
	weights, counts := 0, map[string]int{}
	for _, t := range g.Constants() {
		weights += len(t.Bytes())
	}
	for n := range g.AllNodes() {
		counts[n.Op.Kind.Name]++
	}
	if asJSON {
		return printJSON(map[string]any{
			"inputs": reportPorts(inputPorts(g)), "outputs": reportPorts(outputs), "weight_bytes": weights, "operators": counts,
		})
	}
	t := newTable()
	for _, port := range inputPorts(g) {
		t.row("input", port)
	}
	for _, port := range outputs {
		t.row("output", port)
	}
	t.row("weights", byteCount(weights))
	t.row()
	commonest := func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(counts), commonest) {
		t.row(counts[name], name)
	}
	return t.Flush()
}

func reportPorts(ports []host.Port) []portReport {
	reports := make([]portReport, len(ports))
	for i, p := range ports {
		reports[i] = portReport{Name: p.Name, DType: p.Type.DType.String(), Dims: p.Dims}
		if !p.Type.Unranked {
			reports[i].Shape = append([]int{}, p.Type.Shape...)
		}
	}
	return reports
}
