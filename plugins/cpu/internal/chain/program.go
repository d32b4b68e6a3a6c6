// Package chain runs any elementwise operator, a fused one too, in one pass over memory: as a
// short program of package vec's kernels, applied to tiles that stay in the first-level cache.
package chain

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu/internal/vec"
	"github.com/gohal/gohal/sdk/compute"
)

// Program is a compiled operator. It is safe for concurrent use.
type Program struct {
	// Cost is about the time for one element, in the multiply-adds of [compute.Pool.Tasks].
	Cost int

	steps       []step // the last one writes the result
	inputSizes  []int
	temporaries int
	tile        int // elements
}

type step struct {
	kernel *vec.Kernel
	args   []place
	result place
}

// place is where a value is while a tile is worked on.
type place struct {
	constant  []byte
	input     int    // or none
	temporary int    // or none
	size      int    // of an element
	reads     uint32 // a bit for each input that the value depends on
}

const (
	none      = -1
	tileBytes = 4096
)

// Run is [Program.RunBytes] for a program on float32 alone.
func (p *Program) Run(w *compute.Worker, dst []float32, in ...[]float32) {
	var operands [op.MaxFusedInputs][]byte
	for i, values := range in {
		operands[i] = tensor.ToBytes(values)
	}
	p.RunBytes(w, tensor.ToBytes(dst), operands[:len(in)])
}

// NeedsWorker reports whether the program takes scratch memory. If not, its worker may be nil.
func (p *Program) NeedsWorker() bool { return p.temporaries > 0 }

// RunBytes fills dst. An operand has at least as many elements as dst, or else one that stands for
// all. One of the first sort may be dst itself.
func (p *Program) RunBytes(w *compute.Worker, dst []byte, in [][]byte) {
	if !p.NeedsWorker() {
		var args [3][]byte
		s := &p.steps[0]
		for i := range s.args {
			if args[i] = s.args[i].constant; args[i] == nil {
				args[i] = in[s.args[i].input]
			}
		}
		s.kernel.Run(dst, args[0], args[1], args[2])
		return
	}
	mark, last := w.Mark(), len(p.steps)-1
	size := p.steps[last].result.size
	n, t := len(dst)/size, tile{scratch: compute.Scratch[byte](w, p.temporaries*tileBytes)}
	for i, data := range in {
		if len(data) >= n*p.inputSizes[i] {
			t.varying |= 1 << i
		}
	}
	for ; t.start < n; t.start += p.tile {
		t.count = min(p.tile, n-t.start)
		for i := range p.steps[:last] {
			t.run(&p.steps[i], t.at(&p.steps[i].result, in), in)
		}
		t.run(&p.steps[last], dst[t.start*size:][:t.count*size], in)
	}
	w.Reset(mark)
}

// tile leaves out the list of operands, which would otherwise move to the heap.
type tile struct {
	scratch      []byte
	varying      uint32 // a bit for each input that is not a scalar
	start, count int
}

func (t *tile) run(s *step, dst []byte, in [][]byte) {
	var args [3][]byte
	for i := range s.args {
		args[i] = t.at(&s.args[i], in)
	}
	s.kernel.Run(dst, args[0], args[1], args[2])
}

// at gives a value that depends on scalars alone just one element.
func (t *tile) at(p *place, in [][]byte) []byte {
	start, count := 0, 1
	if p.reads&t.varying != 0 {
		start, count = t.start, t.count
	}
	switch {
	case p.temporary != none:
		return t.scratch[p.temporary*tileBytes:][:count*p.size]
	case p.input != none:
		return in[p.input][start*p.size:][:count*p.size]
	}
	return p.constant
}
