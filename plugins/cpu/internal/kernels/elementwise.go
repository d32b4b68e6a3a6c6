package kernels

import (
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu/internal/chain"
	"github.com/gohal/gohal/plugins/cpu/internal/machine"
	"github.com/gohal/gohal/plugins/cpu/internal/vec"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
)

// Fuse joins elementwise operators into chains.
func Fuse(_ *machine.Machine, g *graph.Graph) (*graph.Graph, error) {
	return chain.Join(g)
}

func acceptElementwise(q hal.Query) string {
	if q.Op.Kind == op.Cast && chain.RoundsTwice(q.In[0].DType, q.Op.To) {
		return "the cast would round twice"
	}
	return ""
}

func (k *backend) prepareElementwise(s *sdk.Setup) (sdk.Binder, error) {
	dtypes := make([]tensor.DType, len(s.Node.In))
	for i, v := range s.Node.In {
		dtypes[i] = v.DType()
	}
	prepare := func(o *op.Op) (sdk.Binder, error) {
		p, err := chain.CompileOp(k.Path, *o, dtypes)
		if err != nil {
			return nil, err
		}
		e := &elementwise{backend: k, program: p}
		e.whole = e.runWhole
		return e.bind, nil
	}
	if len(s.Node.Late) == 0 {
		return prepare(&s.Node.Op)
	}
	return func(b *sdk.Binding) (sdk.Func, error) {
		bind, err := prepare(b.Op)
		if err != nil {
			return nil, err
		}
		return bind(b)
	}, nil
}

type elementwise struct {
	*backend
	program *chain.Program
	whole   sdk.Func // runWhole, bound once
}

func (e *elementwise) bind(b *sdk.Binding) (sdk.Func, error) {
	n := b.Out[0].Shape.Len()
	cost := n * e.program.Cost
	ragged := func(l tensor.Layout) bool {
		count := l.Shape.Len()
		return count != 1 && (count != n || !l.Contiguous())
	}
	if e.Pool.Tasks(cost) == 1 && !ragged(b.Out[0]) && !slices.ContainsFunc(b.In, ragged) {
		return e.whole, nil
	}
	w := newWalk(b)
	last := len(w.shape()) - 1
	spaced := func(l tensor.Layout) bool { return l.Strides[last] > 1 }
	if (w.cols >= longRow || w.rows == 1) && !slices.ContainsFunc(w.layouts, spaced) {
		w.cutForTasks(e.Pool.Tasks(cost))
		return e.share(w.tiles(), cost, func(c *sdk.Call, worker *compute.Worker, lo, hi int) {
			e.runRows(w, c, worker, lo, hi)
		}), nil
	}
	w.cutForBuffers()
	return e.share(w.tiles(), cost+4*n, func(c *sdk.Call, worker *compute.Worker, lo, hi int) {
		e.runBuffered(w, c, worker, lo, hi)
	}), nil
}

// runWhole is for small operands that are contiguous or scalars.
func (e *elementwise) runWhole(c *sdk.Call) error {
	in := make([][]byte, 0, op.MaxFusedInputs)
	for i := range c.In {
		in = append(in, c.In[i].Bytes)
	}
	if !e.program.NeedsWorker() {
		e.program.RunBytes(nil, c.Out[0].Bytes, in)
		return nil
	}
	w := e.Pool.Borrow()
	e.program.RunBytes(w, c.Out[0].Bytes, in)
	e.Pool.Return(w)
	return nil
}

// runRows is for long rows, along which each operand is contiguous or constant.
func (e *elementwise) runRows(w *walk, c *sdk.Call, worker *compute.Worker, lo, hi int) {
	var t tile
	var runs [maxWalked][]byte
	w.start(&t, c)
	for index := lo; index < hi; index++ {
		w.seek(&t, index)
		for row := range t.rows {
			for i := range w.layouts {
				g, size := &t.grids[i], w.layouts[i].DType.Size()
				runs[i] = g.Data[(g.Start+row*g.Row)*size:][:(1+(t.cols-1)*g.Col)*size]
			}
			e.program.RunBytes(worker, runs[0], runs[1:len(w.layouts)])
		}
	}
}

// runBuffered makes each tile one run, by way of a buffer for any tensor in which it is not.
func (e *elementwise) runBuffered(w *walk, c *sdk.Call, worker *compute.Worker, lo, hi int) {
	var t tile
	var runs [maxWalked][]byte
	var held [maxWalked]struct{ start, rows, cols int } // what each operand's buffer has
	const bufferBytes = 8*tileElements + 64             // so that the buffers fall on different cache sets
	buffers := compute.Scratch[byte](worker, len(w.layouts)*bufferBytes)
	w.start(&t, c)
	for index := lo; index < hi; index++ {
		w.seek(&t, index)
		scatter := false
		for i := range w.layouts {
			g, mover := &t.grids[i], e.mover(w.layouts[i].DType)
			bytes := t.rows * t.cols * mover.Size
			switch h := &held[i]; {
			case g.Row == 0 && g.Col == 0:
				runs[i] = g.Data[g.Start*mover.Size:][:mover.Size]
			case g.Col == 1 && (g.Row == t.cols || t.rows == 1):
				runs[i] = g.Data[g.Start*mover.Size:][:bytes]
			case i == 0:
				runs[i], scatter = buffers[:bytes], true
			default:
				runs[i] = buffers[i*bufferBytes:][:bytes]
				if h.start != g.Start || h.cols != t.cols || h.rows < t.rows {
					h.start, h.rows, h.cols = g.Start, t.rows, t.cols
					mover.Copy(vec.Grid{Data: runs[i], Row: t.cols, Col: 1}, *g, t.rows, t.cols)
				}
			}
		}
		e.program.RunBytes(worker, runs[0], runs[1:len(w.layouts)])
		if scatter {
			e.mover(w.layouts[0].DType).Copy(t.grids[0], vec.Grid{Data: runs[0], Row: t.cols, Col: 1}, t.rows, t.cols)
		}
	}
}
