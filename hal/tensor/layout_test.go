package tensor

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// elementsOf lists a layout's positions in row-major order.
func elementsOf(l Layout) []int {
	list := []int{l.Offset}
	for axis, size := range l.Shape {
		var next []int
		for _, at := range list {
			for i := range size {
				next = append(next, at+i*l.Strides[axis])
			}
		}
		list = next
	}
	return list
}

const memorySize = 400 // elements; every random layout fits

func randomLayout(r *rand.Rand) Layout {
	l := Layout{DType: Uint16, Offset: memorySize/2 + r.IntN(12)}
	for range r.IntN(4) {
		l.Shape, l.Strides = append(l.Shape, r.IntN(30)%4+min(r.IntN(9), 1)), append(l.Strides, r.IntN(19)-6)
	}
	return l
}

// randomView slices and transposes a dense layout.
func randomView(r *rand.Rand) Layout {
	dense := Dense(TypeOf(Uint16, 1+r.IntN(6), 1+r.IntN(6), 1+r.IntN(6)))
	l := Layout{DType: Uint16}
	for _, axis := range r.Perm(3) {
		start, step := r.IntN(2)*r.IntN(dense.Shape[axis]), 1+r.IntN(2)*r.IntN(3)
		l.Offset += start * dense.Strides[axis]
		l.Shape = append(l.Shape, (dense.Shape[axis]-start+step-1)/step)
		l.Strides = append(l.Strides, step*dense.Strides[axis])
	}
	return l
}

func eachLayout(visit func(r *rand.Rand, l Layout, elements []int)) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		for _, l := range []Layout{randomLayout(r), randomView(r)} {
			visit(r, l, elementsOf(l))
		}
	}
}

func TestExtentContiguousAndCheckMatchTheElements(t *testing.T) {
	eachLayout(func(_ *rand.Rand, l Layout, elements []int) {
		dense := Dense(l.Type())
		if dense.Offset = l.Offset; l.Contiguous() != slices.Equal(elements, elementsOf(dense)) {
			t.Fatalf("%v: Contiguous is %v", l, l.Contiguous())
		}
		start, end := l.Extent()
		if len(elements) > 0 && (start != 2*slices.Min(elements) || end != 2*slices.Max(elements)+2 ||
			l.Check(end-1) == nil) {
			t.Fatalf("%v: extent %d to %d", l, start, end)
		}
		if err := l.Check(end); err != nil {
			t.Fatal(err)
		}
	})
}

func TestOverlapsAreNeverMissed(t *testing.T) {
	eachLayout(func(r *rand.Rand, l Layout, elements []int) {
		if len(slices.Compact(slices.Sorted(slices.Values(elements)))) < len(elements) && !l.SelfOverlapping() {
			t.Fatalf("%v overlaps itself", l)
		}
		for _, other := range []Layout{randomLayout(r), randomView(r)} {
			shared := slices.ContainsFunc(elementsOf(other), func(at int) bool { return slices.Contains(elements, at) })
			if shared && !l.Overlaps(other) {
				t.Fatalf("%v overlaps %v", l, other)
			}
		}
		if view := randomView(r); view.SelfOverlapping() {
			t.Fatalf("%v does not overlap itself", view)
		}
	})
	matrix := Dense(TypeOf(Float32, 4, 6))
	if matrix.Narrow(1, 0, 2).Overlaps(matrix.Narrow(1, 2, 4)) {
		t.Error("two blocks of columns overlap")
	}
}

func TestCoalesceAndCopyKeepTheOrder(t *testing.T) {
	memory := make([]uint16, memorySize)
	for i := range memory {
		memory[i] = uint16(i)
	}
	eachLayout(func(_ *rand.Rand, l Layout, elements []int) {
		dense := Dense(l.Type())
		both := Coalesce(l, dense)
		if !slices.Equal(elementsOf(both[0]), elements) || !slices.Equal(elementsOf(both[1]), elementsOf(dense)) {
			t.Fatalf("%v became %v", l, both)
		}
		copied := New(l.Type())
		if Copy(copied.Bytes(), dense, ToBytes(memory), l); !slices.Equal(copied.Ints(), elements) {
			t.Fatalf("%v was copied as %v", l, copied.Ints())
		}
	})
}

func TestReshapeSucceedsExactlyWhenStridesExist(t *testing.T) {
	eachLayout(func(r *rand.Rand, l Layout, elements []int) {
		if len(elements) == 0 {
			return
		}
		shape := Shape{len(elements)}
		for range 3 {
			if size := 1 + r.IntN(4); shape[0]%size == 0 {
				shape = append(shape.With(0, shape[0]/size), size)
			}
		}
		// The only strides that could work are the distances to the first element's neighbours.
		candidate := Layout{DType: l.DType, Shape: shape, Offset: l.Offset}
		for _, step := range shape.Strides() {
			candidate.Strides = append(candidate.Strides, elements[step%len(elements)]-l.Offset)
		}
		got, ok := l.Reshape(shape)
		if ok != slices.Equal(elementsOf(candidate), elements) || ok && !got.Equal(candidate) {
			t.Fatalf("%v as %v: got %v, %v", l, shape, got, ok)
		}
	})
}

func TestCopyTransposesPastOneTile(t *testing.T) {
	const rows, cols = 2*tile + 3, 5
	from, got := make([]int32, rows*cols), make([]int32, rows*cols)
	for i := range from {
		from[i] = int32(i)
	}
	transposed := Layout{DType: Int32, Shape: Shape{cols, rows}, Strides: []int{1, cols}}
	Copy(ToBytes(got), Dense(transposed.Type()), ToBytes(from), transposed)
	for i, v := range got {
		if want := int32(i%rows*cols + i/rows); v != want {
			t.Fatalf("element %d is %d, want %d", i, v, want)
		}
	}
}
