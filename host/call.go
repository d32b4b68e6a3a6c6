package host

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// call is the operator that a stream is queuing. Everything in it is reused, so that queuing
// allocates nothing once the stream has seen the operator with these operand types.
type call struct {
	op       op.Op
	keyed    []op.Param // the parameters that may be set
	declared []hal.Type // the results of an opaque operator
	in, out  []*Tensor

	fields  []any // pointers into op, by parameter
	every   []op.Param
	ints    []int
	views   []hal.View
	key     []byte
	checked map[string]*checked
	scalars [hal.Bool + 1]*hal.Tensor
}

// checked is an operator that has passed Infer for some operand types.
type checked struct {
	op  op.Op
	out []tensor.Layout
}

const maxChecked = 4096

func (c *call) init() {
	c.every, c.checked = op.AllParams(), map[string]*checked{}
	c.fields = make([]any, len(c.every)+1)
	for _, param := range c.every {
		c.fields[param] = c.op.Field(param)
	}
}

// list copies a parameter, so that the caller's slice need not move to the heap.
func (c *call) list(values []int) []int {
	start := len(c.ints)
	c.ints = append(c.ints, values...)
	return c.ints[start:len(c.ints):len(c.ints)]
}

func (c *call) reset() {
	if len(c.keyed) > 0 {
		c.op, c.declared, c.ints = op.Op{}, nil, c.ints[:0]
	}
	for i := range c.in {
		c.in[i] = nil
	}
	for i := range c.out {
		c.out[i] = nil
	}
	c.in, c.out = c.in[:0], c.out[:0]
}

// bits returns a number as the parameter of a Fill.
func (c *call) bits(dtype hal.DType, value float64) uint64 {
	if !tensor.All.Has(dtype) {
		return 0
	}
	if c.scalars[dtype] == nil {
		c.scalars[dtype] = tensor.ScalarOf(dtype, 0)
	}
	c.scalars[dtype].SetFloat(0, value)
	return op.FillWith(c.scalars[dtype], nil).Bits
}

// check returns the operator in normal form, and the layouts of its results.
func (c *call) check() (*checked, error) {
	key := append(append(c.key[:0], c.op.Kind.Name...), 0)
	key = c.appendParams(key)
	for _, t := range c.in {
		key = appendType(key, t.view.DType, t.view.Shape)
	}
	for _, t := range c.declared {
		key = appendType(append(key, 0), t.DType, t.Shape)
	}
	c.key = key
	known := c.checked[string(key)]
	if known == nil || known.op.Kind != c.op.Kind && !c.op.Kind.Opaque() {
		return c.infer()
	}
	if len(c.keyed) > 0 {
		p, from := &known.op.Params, &c.op.Params
		p.Alpha, p.Beta, p.Gamma, p.Epsilon = from.Alpha, from.Beta, from.Gamma, from.Epsilon
		p.Bits, p.Seed, p.Offset = from.Bits, from.Seed, from.Offset
	}
	return known, nil
}

func appendType(key []byte, dtype hal.DType, shape hal.Shape) []byte {
	return appendInts(append(key, byte(dtype)), shape)
}

func appendInts(key []byte, values []int) []byte {
	key = binary.AppendUvarint(key, uint64(len(values)))
	for _, v := range values {
		key = binary.AppendVarint(key, int64(v))
	}
	return key
}

func appendFloats(key []byte, values ...float64) []byte {
	key = binary.AppendUvarint(key, uint64(len(values)))
	for _, v := range values {
		key = binary.LittleEndian.AppendUint64(key, math.Float64bits(v))
	}
	return key
}

// appendParams appends the parameters that are set. Of plain numbers, such as a learning rate, it
// notes only what Infer can ask: they may change with every call.
func (c *call) appendParams(key []byte) []byte {
	for _, param := range c.keyed {
		switch field := c.fields[param].(type) {
		case *int:
			key = binary.AppendVarint(key, int64(*field))
		case *[]int:
			key = appendInts(key, *field)
		case *bool:
			key = append(key, flag(*field))
		case *op.Mode:
			key = append(key, byte(*field))
		case *hal.DType:
			key = append(key, byte(*field))
		case *uint64:
			key = append(key, flag(*field != 0 && len(c.keyed) == len(c.every)))
		case *float64:
			whole := *field == math.Trunc(*field) && math.Abs(*field) <= 1<<53
			key = append(key, flag(*field != 0), flag(whole))
		case *[]float64:
			key = appendFloats(key, *field...)
		case *[]op.Step:
			key = appendChain(key, *field)
		}
	}
	return append(key, byte(len(c.keyed)))
}

func appendChain(key []byte, chain []op.Step) []byte {
	key = binary.AppendUvarint(key, uint64(len(chain)))
	for _, step := range chain {
		if step.Kind != nil {
			key = append(key, step.Kind.Name...)
		}
		key = appendFloats(appendInts(append(key, 0, byte(step.Mode)), step.Args), step.Alpha, step.Beta)
	}
	return key
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func (c *call) infer() (*checked, error) {
	known, types := &checked{op: c.ownOp()}, c.declared
	err := known.op.Validate()
	switch kind := c.op.Kind; {
	case err != nil:
	case kind.Class == op.Control:
		err = invalid("it exists only in a graph")
	case !kind.Opaque():
		in := make([]hal.Type, len(c.in))
		for i, t := range c.in {
			in[i] = t.Type()
		}
		types, err = known.op.Infer(in)
	case len(types) == 0:
		err = invalid("the results of a plugin's own operator must be declared; see Custom")
	}
	for i := 0; err == nil && i < len(types); i++ {
		if err = types[i].CheckStatic(); err == nil {
			known.out = append(known.out, tensor.Dense(tensor.TypeOf(types[i].DType, slices.Clone(types[i].Shape)...)))
		}
	}
	if err != nil {
		return nil, err
	}
	if len(c.checked) >= maxChecked {
		clear(c.checked)
	}
	c.checked[string(c.key)] = known
	return known, nil
}

// ownOp returns a copy of the operator that shares no memory with the caller.
func (c *call) ownOp() op.Op {
	o := op.Op{Kind: c.op.Kind, Params: c.op.Params}
	for _, param := range c.keyed {
		if list, ok := o.Field(param).(*[]int); ok {
			*list = slices.Clone(*list)
		}
	}
	o.Scales, o.Chain = slices.Clone(o.Scales), slices.Clone(o.Chain)
	for i := range o.Chain {
		o.Chain[i].Args = slices.Clone(o.Chain[i].Args)
	}
	return o
}
