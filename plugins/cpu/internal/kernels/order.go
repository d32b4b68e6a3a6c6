package kernels

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/cpu/internal/vec"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
)

func (k *backend) bindExtreme(b *sdk.Binding) (sdk.Func, error) {
	return numericOf(b.In[0].DType).extreme(k, b), nil
}

func (k *backend) bindTopK(b *sdk.Binding) (sdk.Func, error) {
	return numericOf(b.In[0].DType).topK(k, b), nil
}

// search says which element ArgMax or ArgMin wants. It is found as the first or last one that
// equals the extreme, which vector code can work out.
type search[T vec.Number] struct {
	lanes
	path compute.Path
	fold vec.Fold
	last bool
}

func (typed[T]) extreme(k *backend, b *sdk.Binding) sdk.Func {
	s := &search[T]{lanesOf(b), k.Path, vec.Max, b.Op.Reverse}
	if b.Op.Kind == op.ArgMin {
		s.fold = vec.Min
	}
	if s.inner < 16 {
		return k.share(s.count(), 8*s.elements(), s.rows)
	}
	combine := s.fold.Kernel(k.Path, b.In[0].DType)
	return k.share(s.count(), 16*s.elements(), func(c *sdk.Call, w *compute.Worker, lo, hi int) {
		s.columns(c, w, combine, lo, hi)
	})
}

func (s *search[T]) rows(c *sdk.Call, w *compute.Worker, lo, hi int) {
	const block = 64
	src, dst := sdk.Data[T](c.In[0]), sdk.Data[int64](c.Out[0])
	blocks := s.size / block
	extremes, line := compute.Scratch[T](w, blocks+1), compute.Scratch[T](w, min(s.inner-1, 1)*s.size)
	for strip := range s.strips(lo, hi, 1) {
		row := laneAt(line, src[strip.start:], s.lanes)
		first := 0
		if blocks > 1 { // only the block that holds the extreme is looked through
			vec.FoldRows(s.path, s.fold, extremes[:blocks], row, block)
			vec.FoldRows(s.path, s.fold, extremes[blocks:], row[s.size-block:], block)
			first = min(s.find(extremes)*block, s.size-block)
			row = row[first:][:block]
		}
		dst[strip.lane] = int64(first + s.find(row))
	}
}

// laneAt returns the lane that starts at src[0], copied to line if it is not contiguous.
func laneAt[T any](line, src []T, l lanes) []T {
	if l.inner == 1 {
		return src[:l.size]
	}
	for i := range line {
		line[i] = src[i*l.inner]
	}
	return line
}

func (s *search[T]) find(values []T) int {
	var extreme [1]T
	vec.FoldRows(s.path, s.fold, extreme[:], values, len(values))
	at, step := 0, 1
	if s.last {
		at, step = len(values)-1, -1
	}
	for range len(values) - 1 {
		if x := values[at]; x == extreme[0] || x != x {
			break
		}
		at += step
	}
	return at
}

func (s *search[T]) columns(c *sdk.Call, w *compute.Worker, combine *vec.Kernel, lo, hi int) {
	src, buffer := sdk.Data[T](c.In[0]), compute.Scratch[T](w, foldWidth)
	for strip := range s.strips(lo, hi, foldWidth) {
		extremes, dst := buffer[:strip.width], sdk.Data[int64](c.Out[0])[strip.lane:][:strip.width]
		foldColumns(combine, tensor.ToBytes(extremes), tensor.ToBytes(src[strip.start:]), s.size,
			s.inner*c.In[0].DType.Size())
		for i := range s.size { // the match that is met last stands
			if !s.last {
				i = s.size - 1 - i
			}
			markMatches(dst, src[strip.start+i*s.inner:], extremes, int64(i))
		}
	}
}

//go:noinline
func markMatches[T vec.Number](dst []int64, row, extremes []T, position int64) {
	dst, row = dst[:len(extremes)], row[:len(extremes)]
	for j, extreme := range extremes {
		if x := row[j]; x == extreme || x != x {
			dst[j] = position
		}
	}
}

type candidate[T vec.Number] struct {
	value    T
	position int
}

// ranking is a heap of the best candidates so far, with the worst of them on top.
type ranking[T vec.Number] struct {
	heap     []candidate[T]
	smallest bool
}

// worse reports whether a comes after b in the result.
func (r *ranking[T]) worse(a, b candidate[T]) bool {
	switch x, y := a.value, b.value; {
	case x < y:
		return !r.smallest
	case x > y:
		return r.smallest
	case (x != x) != (y != y):
		return (x != x) == r.smallest
	}
	return a.position > b.position
}

// sink puts c at position i of the first n, or below.
func (r *ranking[T]) sink(c candidate[T], i, n int) {
	heap := r.heap[:n]
	for child := 2*i + 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && r.worse(heap[child+1], heap[child]) {
			child++
		}
		if !r.worse(heap[child], c) {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = c
}

// rank leaves the best of values in the heap, in order.
func (r *ranking[T]) rank(values []T) {
	count := len(r.heap)
	for i := count - 1; i >= 0; i-- {
		r.sink(candidate[T]{values[i], i}, i, count)
	}
	for i := count; ; i++ {
		if i += skipBeaten(values[i:], r.heap[0].value, r.smallest); i == len(values) {
			break
		}
		if c := (candidate[T]{values[i], i}); r.worse(r.heap[0], c) {
			r.sink(c, 0, count)
		}
	}
	for n := count - 1; n > 0; n-- {
		worst := r.heap[0]
		r.sink(r.heap[n], 0, n)
		r.heap[n] = worst
	}
}

// skipBeaten counts the first values that are surely no better than the bound.
func skipBeaten[T vec.Number](values []T, bound T, smallest bool) int {
	i := 0
	for smallest && i < len(values) && values[i] >= bound {
		i++
	}
	for !smallest && i < len(values) && values[i] <= bound {
		i++
	}
	return i
}

func (typed[T]) topK(k *backend, b *sdk.Binding) sdk.Func {
	l, count := lanesOf(b), b.Op.Count
	return k.share(l.count(), l.count()*(16*l.size+2048*count), func(c *sdk.Call, w *compute.Worker, lo, hi int) {
		src, values, positions := sdk.Data[T](c.In[0]), sdk.Data[T](c.Out[0]), sdk.Data[int64](c.Out[1])
		r := ranking[T]{compute.Scratch[candidate[T]](w, count), c.Op.Reverse}
		line := compute.Scratch[T](w, min(l.inner-1, 1)*l.size)
		for strip := range l.strips(lo, hi, 1) {
			r.rank(laneAt(line, src[strip.start:], l))
			for i, best := range r.heap {
				at := (strip.outer*count+i)*l.inner + strip.column
				values[at], positions[at] = best.value, int64(best.position)
			}
		}
	})
}
