package kernels_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/reference"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu"
	"github.com/gohal/gohal/sdk/compute"
)

// rig runs single operators on one path, beside the reference.
type rig struct {
	*testing.T
	*rand.Rand
	stream  hal.Stream
	last    hal.BufferID
	strided bool // lay operands and results out at random
}

// onEveryPath runs a test on each path that the machine has, with threads that do not divide the work.
func onEveryPath(t *testing.T, test func(r *rig)) {
	for _, path := range compute.Paths() {
		t.Run(path.String(), func(t *testing.T) {
			options := hal.Options{"path": path.String(), hal.OptionThreads: "3"}
			handle, err := cpu.Plugin().Backend().Open(t.Context(), 0, hal.DeviceConfig{Options: options})
			r := &rig{T: t, Rand: rand.New(rand.NewPCG(1, 2))}
			r.must(err)
			defer handle.Close(context.Background())
			r.stream, err = handle.NewStream(t.Context(), hal.StreamConfig{Inline: true})
			r.must(err)
			defer r.stream.Close(context.Background())
			test(r)
		})
	}
}

func (r *rig) must(err error) {
	if err != nil {
		r.Helper()
		r.Fatal(err)
	}
}

const guardByte, guardElements = 0xa5, 40

// layout is dense or, if the rig is strided, perhaps has its axes shuffled and gaps between elements.
func (r *rig) layout(t tensor.Type) tensor.Layout {
	l := tensor.Dense(t)
	l.Offset = guardElements + r.IntN(3)
	if !r.strided || r.IntN(3) == 0 {
		return l
	}
	order, step := r.Perm(len(t.Shape)), 1+r.IntN(4)/3
	if r.IntN(2) == 0 {
		slices.Sort(order)
	}
	for _, axis := range slices.Backward(order) {
		l.Strides[axis] = step
		step *= max(t.Shape[axis], 1) + r.IntN(3)/2
	}
	return l
}

// image returns the bytes of a buffer that holds t, or nothing, among guard bytes.
func image(l tensor.Layout, t *tensor.Tensor) []byte {
	_, end := l.Extent()
	data := tensor.AlignedBytes(max(end, l.Offset*l.DType.Size()) + guardElements*l.DType.Size())
	for i := range data {
		data[i] = guardByte
	}
	if t != nil {
		tensor.Copy(data, l, t.Bytes(), tensor.Dense(t.Type()))
	}
	return data
}

func (r *rig) place(l tensor.Layout, t *tensor.Tensor) hal.View {
	data := image(l, t)
	r.last++
	r.must(r.stream.Alloc(r.last, len(data)))
	r.must(r.stream.Upload(r.Context(), r.last, 0, data))
	return hal.View{Buffer: r.last, Layout: l}
}

// fetch reads and frees a view, and checks that all other bytes of its buffer are still guards.
func (r *rig) fetch(v hal.View, what string) *tensor.Tensor {
	data, t := image(v.Layout, nil), tensor.New(v.Type())
	r.must(r.stream.Download(r.Context(), data, v.Buffer, 0))
	r.must(r.stream.Free(v.Buffer))
	tensor.Copy(t.Bytes(), tensor.Dense(t.Type()), data, v.Layout)
	if !bytes.Equal(data, image(v.Layout, t)) {
		r.Fatalf("%s: wrote outside %v", what, v.Layout)
	}
	return t
}

// tolerance bounds the error of a float: in units in the last place of its type, plus an absolute part.
type tolerance struct{ ulps, absolute float64 }

var exact tolerance

func (r *rig) check(within tolerance, o op.Op, in ...*tensor.Tensor) {
	r.Helper()
	want, err := reference.Apply(o, in...)
	r.must(err)
	var operands, results []hal.View
	for _, t := range in {
		operands = append(operands, r.place(r.layout(t.Type()), t))
	}
	inPlace := o.Kind.Class == op.Elementwise && in[0].Type().Equal(want[0].Type()) && r.IntN(3) == 0
	for _, t := range want {
		if inPlace {
			results = operands[:1]
		} else {
			results = append(results, r.place(r.layout(t.Type()), nil))
		}
	}
	what := fmt.Sprintf("%v (axis %d, axes %v, pads %v, mode %d) of %v into %v",
		o.Kind, o.Axis, o.Axes, o.Pads, o.Mode, operands, results)
	r.must(r.stream.Launch(&o, operands, results))
	for i, v := range results {
		got := r.fetch(v, what)
		if at := firstDifference(got, want[i], within); at >= 0 {
			r.Fatalf("%s: element %d of result %d is %v, want %v; operands there: %v",
				what, at, i, got.Float(at), want[i].Float(at), elementsAt(in, at))
		}
	}
	for i, v := range operands {
		if (i > 0 || !inPlace) && !bytes.Equal(r.fetch(v, what).Bytes(), in[i].Bytes()) {
			r.Fatalf("%s: changed operand %d", what, i)
		}
	}
}

func elementsAt(tensors []*tensor.Tensor, at int) (values []float64) {
	for _, t := range tensors {
		if t.Len() > 0 {
			values = append(values, t.Float(at%t.Len()))
		}
	}
	return values
}

// precision holds the bits of each float's fraction, and the exponent of its smallest value.
var precision = map[tensor.DType][2]int{
	tensor.Float32: {23, -149}, tensor.Float64: {52, -1074}, tensor.Float16: {10, -24}, tensor.BFloat16: {7, -133},
}

func firstDifference(got, want *tensor.Tensor, within tolerance) int {
	if bytes.Equal(got.Bytes(), want.Bytes()) {
		return -1
	}
	format, float := precision[want.DType()]
	if tensor.Halves.Has(want.DType()) {
		within.ulps = min(within.ulps, 1)
	}
	for i := range want.Len() {
		a, b := got.Float(i), want.Float(i)
		_, exponent := math.Frexp(max(math.Abs(b), math.SmallestNonzeroFloat64))
		ulp := math.Ldexp(1, max(exponent-1-format[0], format[1]))
		near := a == b || a != a && b != b || math.Abs(a-b) <= within.ulps*ulp+within.absolute
		if float && !near || !float && got.Int(i) != want.Int(i) {
			return i
		}
	}
	return -1
}

func generate(dtype tensor.DType, shape []int, value func(i int) float64) *tensor.Tensor {
	t := tensor.New(tensor.TypeOf(dtype, shape...))
	for i := range t.Len() {
		t.SetFloat(i, value(i))
	}
	return t
}

// ordinary returns numbers of moderate size: floats within ±4, or integers within ±100.
func (r *rig) ordinary(dtype tensor.DType, shape ...int) *tensor.Tensor {
	scale := 100.0
	if tensor.Floats.Has(dtype) {
		scale = 4
	}
	return generate(dtype, shape, func(int) float64 {
		if dtype == tensor.Bool {
			return float64(r.IntN(2))
		}
		return (2*r.Float64() - 1) * scale
	})
}

var edges = []float64{
	0, math.Copysign(0, -1), 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1.5, 2.5, -2.5, math.NaN(), math.Inf(1), math.Inf(-1),
	1e-45, -1e-40, 1e-38, 1e-20, 3e38, -3e38, 88.7, 88.8, -87.5, -103.9, -104.5, 127, 128, -129, 255, 256, 32767.5,
	65504, 65520, 1 << 24, 1 << 31, -1 << 31, 1 << 32, 1 << 63, -1 << 63, 1 << 64, 1e-310, -744, 709,
}

// awkward mixes ordinary numbers, the edges of every type, and random bits.
func (r *rig) awkward(dtype tensor.DType, shape ...int) *tensor.Tensor {
	t, size := r.ordinary(dtype, shape...), dtype.Size()
	for i := range t.Len() {
		switch choice := r.IntN(4); {
		case choice == 0:
			t.SetFloat(i, edges[r.IntN(len(edges))])
		case choice == 1 && dtype != tensor.Bool:
			copy(t.Bytes()[i*size:][:size], tensor.ToBytes([]uint64{r.Uint64()}))
		}
	}
	return t
}

// shape returns ragged sizes with at most the given product.
func (r *rig) shape(rank, most int) []int {
	shape := make([]int, rank)
	for _, axis := range r.Perm(rank) {
		sizes := []int{1, 2, 3, 5, 8, 13, 16, 33, 64, 100, 129, 257, 700, 2051, 4099, 70001}
		sizes = slices.DeleteFunc(sizes, func(size int) bool { return size > most })
		shape[axis] = sizes[r.IntN(len(sizes))]
		most /= shape[axis]
	}
	return shape
}

// anyShape is mostly small, and now and then large enough for threads.
func (r *rig) anyShape() []int { return r.shape(1+r.IntN(4), pickOne(r, 100, 3000, 3000, 3000, 80000)) }

func pickOne[T any](r *rig, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *rig) dtype(set tensor.DTypeSet) tensor.DType {
	if set.Has(tensor.Float32) && r.IntN(2) == 0 {
		return tensor.Float32
	}
	return pickOne(r, slices.Collect(set.Each())...)
}
