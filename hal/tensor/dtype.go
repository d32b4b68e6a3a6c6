// Package tensor describes n-dimensional arrays: their element types, shapes and memory layouts,
// and the ones that live in ordinary Go memory. It also holds the error codes that every layer
// shares. It knows nothing of operators or devices.
package tensor

import (
	"fmt"
	"iter"
	"strings"
)

// DType is the type of a tensor's elements. The numbers are part of the wire protocol.
type DType uint8

// The element types. A Bool is one byte that holds 0 or 1.
const (
	Float32 DType = iota + 1
	Float64
	Float16
	BFloat16
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Bool
)

var dtypeNames = [...]string{
	Float32: "float32", Float64: "float64", Float16: "float16", BFloat16: "bfloat16",
	Int8: "int8", Int16: "int16", Int32: "int32", Int64: "int64",
	Uint8: "uint8", Uint16: "uint16", Uint32: "uint32", Uint64: "uint64", Bool: "bool",
}

var dtypeSizes = [256]uint8{
	Float32: 4, Float64: 8, Float16: 2, BFloat16: 2,
	Int8: 1, Int16: 2, Int32: 4, Int64: 8,
	Uint8: 1, Uint16: 2, Uint32: 4, Uint64: 8, Bool: 1,
}

// Size returns the bytes of one element, or 0 if d is not a type.
func (d DType) Size() int { return int(dtypeSizes[d]) }

func (d DType) String() string {
	if !All.Has(d) {
		return fmt.Sprintf("dtype(%d)", uint8(d))
	}
	return dtypeNames[d]
}

// DTypeSet is a set of element types. Sets combine with |, & and &^.
type DTypeSet uint32

// The usual families of types.
const (
	Halves   DTypeSet = 1<<Float16 | 1<<BFloat16
	Floats   DTypeSet = 1<<Float32 | 1<<Float64 | Halves
	Signed   DTypeSet = 1<<Int8 | 1<<Int16 | 1<<Int32 | 1<<Int64
	Unsigned DTypeSet = 1<<Uint8 | 1<<Uint16 | 1<<Uint32 | 1<<Uint64
	Integers DTypeSet = Signed | Unsigned
	Numbers  DTypeSet = Floats | Integers
	All      DTypeSet = Numbers | 1<<Bool
)

// SetOf returns the set of the given types.
func SetOf(types ...DType) DTypeSet {
	var s DTypeSet
	for _, d := range types {
		s |= 1 << d
	}
	return s
}

// Has reports whether d is in the set.
func (s DTypeSet) Has(d DType) bool { return s>>d&1 != 0 }

// Each yields the members in order.
func (s DTypeSet) Each() iter.Seq[DType] {
	return func(yield func(DType) bool) {
		for d := Float32; d <= Bool; d++ {
			if s.Has(d) && !yield(d) {
				return
			}
		}
	}
}

func (s DTypeSet) String() string {
	var names []string
	for d := range s.Each() {
		names = append(names, d.String())
	}
	return strings.Join(names, ", ")
}

// Element is the Go type of a tensor's elements.
type Element interface {
	float32 | float64 | F16 | BF16 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | bool
}

// DTypeOf returns the DType that T stands for.
func DTypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *F16:
		return Float16
	case *BF16:
		return BFloat16
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	}
	return Bool
}
