package tensor

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Limits on one tensor.
const (
	MaxRank  = 16
	MaxBytes = 1 << 40
)

// Dynamic stands for a size that is not known until a graph runs.
const Dynamic = -1

// Shape is the size of each axis, outermost first. A scalar's is empty. Shapes are shared
// freely, so never change one in place.
type Shape []int

// Len returns the number of elements of a static shape.
func (s Shape) Len() int {
	n := 1
	for _, size := range s {
		n *= size
	}
	return n
}

// Static reports whether every size is known.
func (s Shape) Static() bool { return !slices.Contains(s, Dynamic) }

// Equal reports whether both have the same sizes.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// With returns a copy with another size on one axis.
func (s Shape) With(axis, size int) Shape {
	out := slices.Clone(s)
	out[axis] = size
	return out
}

// Around returns the number of elements before an axis, along it and after it.
func (s Shape) Around(axis int) (outer, size, inner int) {
	return s[:axis].Len(), s[axis], s[axis+1:].Len()
}

// Strides returns the strides of the row-major layout, in elements.
func (s Shape) Strides() []int {
	strides := make([]int, len(s))
	for axis, step := len(s)-1, 1; axis >= 0; axis-- {
		strides[axis] = step
		step *= s[axis]
	}
	return strides
}

func (s Shape) String() string { return s.named(nil) }

func (s Shape) named(names []string) string {
	sizes := make([]string, len(s))
	for axis, size := range s {
		switch {
		case size != Dynamic:
			sizes[axis] = strconv.Itoa(size)
		case axis < len(names) && names[axis] != "":
			quoted := strconv.Quote(names[axis]) // a name from a file must stay text
			sizes[axis] = quoted[1 : len(quoted)-1]
		default:
			sizes[axis] = "?"
		}
	}
	return "[" + strings.Join(sizes, ",") + "]"
}

// Broadcast returns the shape that a and b stretch to, by NumPy's rule.
func Broadcast(a, b Shape) (Shape, error) {
	if len(a) < len(b) {
		a, b = b, a
	}
	out, lead := a, len(a)-len(b)
	for axis, size := range b {
		switch have := a[lead+axis]; {
		case size == have || size == 1:
		case have == 1 || have == Dynamic:
			out = out.With(lead+axis, size)
		case size != Dynamic:
			return nil, ErrInvalidArgument.Errorf("shapes %v and %v do not broadcast", a, b)
		}
	}
	return out, nil
}

// Type is what is known of a tensor apart from its values.
type Type struct {
	DType    DType
	Shape    Shape
	Unranked bool // not even the number of axes is known; only inside graphs
}

// TypeOf returns the type with these sizes.
func TypeOf(dtype DType, shape ...int) Type { return Type{DType: dtype, Shape: shape} }

// Static reports whether the whole shape is known.
func (t Type) Static() bool { return !t.Unranked && t.Shape.Static() }

// Size returns the bytes that a tensor of this static type takes.
func (t Type) Size() int { return t.Shape.Len() * t.DType.Size() }

// Equal reports whether both say the same.
func (t Type) Equal(other Type) bool {
	return t.DType == other.DType && t.Unranked == other.Unranked && t.Shape.Equal(other.Shape)
}

// Admits reports whether one tensor could have both types.
func (t Type) Admits(other Type) bool {
	same := func(a, b int) bool { return a == b || a == Dynamic || b == Dynamic }
	return t.DType == other.DType && (t.Unranked || other.Unranked || slices.EqualFunc(t.Shape, other.Shape, same))
}

// Check reports an unknown element type, a negative size other than [Dynamic], or a type past
// the limits. Zero sizes count as one, so that no product of sizes or strides can overflow.
func (t Type) Check() error {
	if !All.Has(t.DType) {
		return ErrInvalidArgument.Errorf("unknown element type %d", uint8(t.DType))
	}
	if len(t.Shape) > MaxRank {
		return ErrInvalidArgument.Errorf("%d axes are more than the limit of %d", len(t.Shape), MaxRank)
	}
	bytes := uint64(t.DType.Size())
	for _, size := range t.Shape {
		if size < Dynamic {
			return ErrInvalidArgument.Errorf("shape %s has a negative size", t.Shape.String())
		}
		var high uint64
		if high, bytes = bits.Mul64(bytes, uint64(max(size, 1))); high != 0 || bytes > MaxBytes {
			return ErrInvalidArgument.Errorf("%s is larger than the limit of 1 TiB for a tensor", t.String())
		}
	}
	return nil
}

// CheckStatic is [Type.Check] for a tensor that exists, whose sizes must all be known.
func (t Type) CheckStatic() error {
	if !t.Static() {
		return ErrInvalidArgument.Errorf("%s has a negative or unknown size", t.String())
	}
	return t.Check()
}

func (t Type) String() string { return t.Named(nil) }

// Named is [Type.String] with names, by axis, for the dynamic sizes: int64[batch,128].
func (t Type) Named(names []string) string {
	if t.Unranked {
		return t.DType.String() + "[...]"
	}
	return t.DType.String() + t.Shape.named(names)
}
