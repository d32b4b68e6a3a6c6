package command

import (
	"encoding/binary"
	"math"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
)

// reader takes values from the front of untrusted bytes. The first error sticks, and everything
// reads as zero from then on.
type reader struct {
	rest []byte
	err  error
	pool []int // backs the slices that it returns
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) malformed(what string) {
	r.fail(hal.ErrInvalidArgument.Errorf("malformed message: %s", what))
}

// finish returns the first error. Bytes left over are a later version's, and may change the meaning.
func (r *reader) finish() error {
	if len(r.rest) > 0 {
		r.fail(Unknown("%d further bytes in a message", len(r.rest)))
	}
	return r.err
}

// Unknown returns the error for something that a later version of the protocol may have added.
func Unknown(format string, args ...any) error {
	return hal.ErrUnsupported.Errorf(format+": not part of protocol %v", append(args, hal.Protocol())...)
}

func (r *reader) bytes(n int) []byte {
	if n > len(r.rest) {
		r.malformed("it ends early")
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint() uint64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 {
		n := r.rest[0]
		r.rest = r.rest[1:]
		return uint64(n)
	}
	n, width := binary.Uvarint(r.rest)
	if width <= 0 {
		r.malformed("a bad number")
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

func (r *reader) int() int {
	n := r.uint()
	return int(n>>1) ^ -int(n&1)
}

// size reads an offset or a length, small enough that sums of a few cannot overflow.
func (r *reader) size() int {
	n := r.uint()
	if n > math.MaxInt/4 {
		r.malformed("a size or offset is out of range")
		return 0
	}
	return int(n)
}

// count reads how many items follow. Each takes a byte at least, which bounds the work.
func (r *reader) count() int {
	n := r.uint()
	if n > uint64(len(r.rest)) {
		r.malformed("a count is too large")
		return 0
	}
	return int(n)
}

func (r *reader) float() float64 {
	if b := r.bytes(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

func (r *reader) newInts(n int) []int {
	if n == 0 {
		return nil
	}
	if cap(r.pool)-len(r.pool) < n {
		r.pool = make([]int, 0, max(2*cap(r.pool), n))
	}
	start := len(r.pool)
	r.pool = r.pool[:start+n]
	return r.pool[start : start+n : start+n]
}

func (r *reader) ints() []int {
	values := r.newInts(r.count())
	for i := range values {
		values[i] = r.int()
	}
	return values
}

func (r *reader) dtype() hal.DType {
	dtype := hal.DType(r.byte())
	if r.err == nil && !tensor.All.Has(dtype) {
		r.fail(Unknown("element type %d", uint8(dtype)))
	}
	return dtype
}

// staticType reads the type of a tensor that exists.
func (r *reader) staticType() hal.Type {
	t := hal.Type{DType: r.dtype(), Shape: r.ints()}
	if r.err == nil {
		if err := t.CheckStatic(); err != nil {
			r.fail(err)
		}
	}
	return t
}

func (r *reader) block() Block { return Block{Offset: r.size(), Size: r.size()} }

// view leaves it to the backend to check the sizes, strides and offset.
func (r *reader) view(v *hal.View) {
	v.Buffer, v.DType = hal.BufferID(r.uint()), r.dtype()
	rank := int(r.byte())
	if v.Offset = r.int(); rank > tensor.MaxRank {
		r.malformed("too many axes")
		rank = 0
	}
	both := r.newInts(2 * rank)
	v.Shape, v.Strides = both[:rank:rank], both[rank:]
	for axis := range rank {
		v.Shape[axis], v.Strides[axis] = r.int(), r.int()
	}
}

func (r *reader) views(views []hal.View) []hal.View {
	views = views[:0]
	for n := r.count(); n > 0 && r.err == nil; n-- {
		views = append(views, hal.View{})
		r.view(&views[len(views)-1])
	}
	return views
}
