package command

import (
	"encoding/binary"
	"math"
	"reflect"
	"sync"
	"unsafe"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
)

// field places one parameter in [op.Params]. Asking through [op.Params.IsSet] and
// [op.Params.Field] would cost more than all the rest of queuing an operator.
type field struct {
	param        op.Param
	offset, size uintptr
	kind         any // a nil pointer to its type
}

// fields has parameter n at index n-1.
var fields = sync.OnceValue(func() []field {
	var table []field
	for i, param := range op.AllParams() {
		f := reflect.TypeFor[op.Params]().Field(i)
		table = append(table, field{param, f.Offset, f.Type.Size(), reflect.Zero(reflect.PointerTo(f.Type)).Interface()})
	}
	return table
})

var noParams [unsafe.Sizeof(op.Params{})]byte

// isZero looks at the first word only, which for a slice is nil unless it was set.
func (f *field) isZero(at unsafe.Pointer) bool {
	if f.size == 1 {
		return *(*byte)(at) == 0
	}
	return *(*uint64)(at) == 0
}

// AppendOp appends an operator with the parameters that are set, or reports why it is malformed.
func AppendOp(b []byte, o *op.Op) (_ []byte, err error) {
	if o == nil || o.Kind == nil {
		return b, hal.ErrInvalidArgument.Errorf("no operator is given")
	}
	b = appendString(b, o.Kind.Name)
	params := unsafe.Pointer(&o.Params)
	if *(*[len(noParams)]byte)(params) != noParams {
		table := fields()
		for i := range table {
			if f, at := &table[i], unsafe.Add(params, table[i].offset); !f.isZero(at) {
				if b, err = appendParam(append(b, byte(f.param)), f.kind, at); err != nil {
					return b, err
				}
			}
		}
	}
	return append(b, 0), nil
}

func appendParam(b []byte, kind any, at unsafe.Pointer) ([]byte, error) {
	switch kind.(type) {
	case *int:
		return appendInt(b, *(*int)(at)), nil
	case *uint64:
		return binary.AppendUvarint(b, *(*uint64)(at)), nil
	case *bool, *op.Mode, *hal.DType:
		return append(b, *(*byte)(at)), nil
	case *float64:
		return appendFloat(b, *(*float64)(at)), nil
	case *[]int:
		return appendInts(b, *(*[]int)(at)), nil
	case *[]float64:
		values := *(*[]float64)(at)
		b = appendUint(b, len(values))
		for _, v := range values {
			b = appendFloat(b, v)
		}
		return b, nil
	case *[]op.Step:
		return appendChain(b, *(*[]op.Step)(at))
	}
	return b, hal.ErrInternal.Errorf("a parameter of type %T has no encoding", kind)
}

func appendChain(b []byte, chain []op.Step) ([]byte, error) {
	b = appendUint(b, len(chain))
	for i, step := range chain {
		if step.Kind == nil {
			return b, hal.ErrInvalidArgument.Errorf("step %d of the chain has no operator", i)
		}
		b = appendInts(appendString(b, step.Kind.Name), step.Args)
		b = append(appendFloat(appendFloat(b, step.Alpha), step.Beta), byte(step.Mode))
	}
	return b, nil
}

func appendString(b []byte, s string) []byte { return append(appendUint(b, len(s)), s...) }

func appendFloat(b []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
}

// DecodeOp reads all of b as an operator. An unknown name gives an opaque kind, for the backend
// to know or refuse; an unknown parameter gives [hal.ErrUnsupported].
func DecodeOp(b []byte) (op.Op, error) {
	var o op.Op
	r := reader{rest: b}
	r.op(&o)
	return o, r.finish()
}

func (r *reader) kind() *op.Kind {
	name := r.bytes(r.count())
	return op.Named(unsafe.String(unsafe.SliceData(name), len(name))) // it copies what it keeps
}

func (r *reader) mode() op.Mode {
	mode := op.Mode(r.byte())
	if !mode.Known() {
		r.fail(Unknown("mode %d", mode))
	}
	return mode
}

func (r *reader) op(o *op.Op) {
	*o = op.Op{Kind: r.kind()}
	for param := r.byte(); param != 0; param = r.byte() {
		table := fields()
		if int(param) > len(table) {
			r.fail(Unknown("parameter %d of %q", param, o.Kind.Name))
			return
		}
		r.param(table[param-1].kind, unsafe.Add(unsafe.Pointer(&o.Params), table[param-1].offset))
	}
}

func (r *reader) param(kind any, at unsafe.Pointer) {
	switch kind.(type) {
	case *int:
		*(*int)(at) = r.int()
	case *uint64:
		*(*uint64)(at) = r.uint()
	case *bool:
		*(*bool)(at) = r.byte() != 0
	case *op.Mode:
		*(*op.Mode)(at) = r.mode()
	case *hal.DType:
		*(*hal.DType)(at) = r.dtype()
	case *float64:
		*(*float64)(at) = r.float()
	case *[]int:
		*(*[]int)(at) = r.ints()
	case *[]float64:
		values := make([]float64, r.count())
		for i := range values {
			values[i] = r.float()
		}
		*(*[]float64)(at) = values
	case *[]op.Step:
		*(*[]op.Step)(at) = r.chain()
	}
}

func (r *reader) chain() []op.Step {
	n := r.count()
	chain := make([]op.Step, 0, min(n, op.MaxFusedSteps))
	for ; n > 0 && r.err == nil; n-- {
		step := op.Step{Kind: r.kind(), Args: r.ints(), Alpha: r.float(), Beta: r.float(), Mode: r.mode()}
		if r.err == nil && step.Kind.Opaque() {
			r.fail(Unknown("operator %q in a chain", step.Kind.Name))
		}
		chain = append(chain, step)
	}
	return chain
}
