package kernels

import (
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu/internal/machine"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
)

// BenchmarkTinyAdd times the kernel alone, without a stream.
func BenchmarkTinyAdd(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	pool, err := compute.NewPool(compute.PoolConfig{Threads: 1})
	must(err)
	k, t := &backend{Machine: &machine.Machine{Path: compute.Paths()[0], Pool: pool}}, tensor.TypeOf(tensor.Float32, 16)
	node := &graph.Node{Op: op.Op{Kind: op.Add}, In: graph.Declare(t, t)}
	bind, err := k.prepareElementwise(&sdk.Setup{Node: node})
	must(err)
	x := sdk.Tensor{Layout: tensor.Dense(t), Block: sdk.Block{Bytes: tensor.New(t).Bytes()}}
	run, err := bind(&sdk.Binding{In: []tensor.Layout{x.Layout, x.Layout}, Out: []tensor.Layout{x.Layout}})
	must(err)
	for call := (&sdk.Call{In: []sdk.Tensor{x, x}, Out: []sdk.Tensor{x}}); b.Loop(); {
		must(run(call))
	}
}
