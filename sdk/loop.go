package sdk

import (
	"encoding/binary"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
)

// loopCall is a Loop at the end of a stage.
type loopCall struct {
	*instruction
	args []placement // limit, condition, carried values, shared values
}

// looper runs a Loop, and is the sink of its body's outputs.
type looper struct {
	*loopCall
	stream    *stream
	iteration int
	limit     int
	condition Block
	carried   []held // what the iteration before gave
	next      []held
	collected []held // the type is one iteration's; the block has room for more
}

type held struct {
	typ tensor.Type
	allocation
}

// afterLoop runs the stage's loop, and returns the stage that follows from its results' shapes.
func (s *stream) afterLoop(v *invocation, st *stage, f *frame) (*stage, error) {
	node := st.loop.node
	count := node.Op.Count
	all := make([]held, count+len(node.Out))
	l := looper{loopCall: st.loop, stream: s, carried: all[:count], next: all[count : 2*count], collected: all[2*count:]}
	defer func() {
		for _, h := range all {
			f.owned = append(f.owned, h.allocation)
		}
	}()
	results, err := l.run(v, f)
	if err != nil {
		if s.current == nil {
			s.current = node
		}
		return nil, err
	}
	for _, t := range results {
		f.slots = append(f.slots, t.Block)
	}
	s.key = appendLayouts(appendInt(s.key[:0], int(st.id)), results)
	return s.stageFor(st.program, func() bindState {
		state := st.resume.clone()
		for i, n := range state.awaited {
			state.values[n] = &value{operand: state.newSlot(results[i].Layout)}
		}
		return state
	})
}

func rowMajorTensor(t tensor.Type, block Block) Tensor {
	return Tensor{tensor.Layout{DType: t.DType, Shape: t.Shape}, block.Slice(0, t.Size())}
}

func (l *looper) run(outer *invocation, f *frame) (_ []Tensor, err error) {
	s := l.stream
	args := make([]Tensor, len(l.args))
	for i := range l.args {
		args[i] = rowMajorTensor(l.args[i].layout.Type(), l.args[i].in(f.slots))
	}
	going, err := l.start(args[0], args[1], f)
	if err != nil {
		return nil, err
	}
	counter, err := s.temporary(f, 8)
	if err != nil {
		return nil, err
	}
	body := invocation{ctx: outer.ctx, program: outer.program, routine: l.body, in: args[1:], sink: l}
	body.in[0] = rowMajorTensor(tensor.TypeOf(tensor.Int64), counter)
	carried, number := args[2:2+len(l.carried)], make([]byte, 8)
	for ; going && l.iteration < l.limit; l.iteration++ {
		binary.LittleEndian.PutUint64(number, uint64(l.iteration))
		if err := s.upload(counter, number); err != nil {
			return nil, err
		}
		if err := s.invoke(&body); err != nil {
			return nil, err
		}
		for i := range l.carried {
			l.carried[i], l.next[i] = l.next[i], l.carried[i]
			carried[i] = rowMajorTensor(l.carried[i].typ, l.carried[i].Block)
		}
		if !l.endless {
			if going, err = l.holds(l.condition); err != nil {
				return nil, err
			}
		}
	}
	return l.results(carried)
}

// start reads the limit, and reports whether the first condition holds.
func (l *looper) start(limit, condition Tensor, f *frame) (_ bool, err error) {
	if limit.Len() != 1 || condition.Len() != 1 {
		return false, hal.ErrInvalidArgument.Errorf("the limit is %v and the condition %v, not one element each",
			limit.Type(), condition.Type())
	}
	data, err := l.stream.read(limit.Block)
	if err != nil {
		return false, err
	}
	l.limit = int(binary.LittleEndian.Uint64(data))
	if l.condition, err = l.stream.temporary(f, 1); err != nil {
		return false, err
	}
	return l.holds(condition.Block)
}

func (l *looper) holds(condition Block) (bool, error) {
	data, err := l.stream.read(condition)
	return err == nil && data[0] != 0, err
}

func (l *looper) result(i int, t tensor.Type) (Block, error) {
	if !l.endless {
		if i--; i < 0 && t.Shape.Len() != 1 {
			return Block{}, hal.ErrInvalidArgument.Errorf("the condition is %v, not one element", t)
		} else if i < 0 {
			return l.condition, nil
		}
	}
	size := t.Size()
	if i < len(l.next) {
		h := &l.next[i]
		h.typ = t
		if err := l.reserve(h, size, 0); err != nil {
			return Block{}, err
		}
		return h.Slice(0, size), nil
	}
	h := &l.collected[i-len(l.next)]
	if l.iteration > 0 && !h.typ.Equal(t) {
		return Block{}, hal.ErrInvalidArgument.Errorf("a collected value changes from %v to %v", h.typ, t)
	}
	if h.typ = t; h.Size < (l.iteration+1)*size {
		room := min(max(2*l.iteration, 1+collectAhead/size), l.limit)
		if err := l.reserve(h, room*size, l.iteration*size); err != nil {
			return Block{}, err
		}
	}
	return h.Slice(l.iteration*size, size), nil
}

// collectAhead is the bytes that a loop first sets aside for each collected value.
const collectAhead = 1 << 20

// reserve makes h hold at least size bytes, keeping the first of those it has.
func (l *looper) reserve(h *held, size, keep int) error {
	if h.Size >= size {
		return nil
	}
	larger, err := l.stream.alloc(size, false)
	if err != nil {
		return err
	}
	old := h.allocation
	h.allocation = larger
	defer l.stream.free(old)
	if keep == 0 {
		return nil
	}
	kept := tensor.TypeOf(h.typ.DType, keep/h.typ.DType.Size())
	return l.stream.launch(&copyOp, &invocation{
		in: []Tensor{rowMajorTensor(kept, old.Block)}, out: []Tensor{rowMajorTensor(kept, larger.Block)},
		aliases: []alias{apart},
	})
}

func (l *looper) results(carried []Tensor) ([]Tensor, error) {
	results := append([]Tensor(nil), carried...)
	for i, h := range l.collected {
		if l.iteration == 0 {
			h.typ = l.node.Bodies[0].Outputs[1+len(carried)+i].Value.Type()
		}
		t := tensor.TypeOf(h.typ.DType, l.iteration)
		for _, size := range h.typ.Shape {
			t.Shape = append(t.Shape, max(size, 0))
		}
		if err := t.Check(); err != nil {
			return nil, err
		}
		results = append(results, rowMajorTensor(t, h.Block))
	}
	return results, nil
}
