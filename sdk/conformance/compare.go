package conformance

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
)

// Limits on the errors of a whole result, as shares of each element's own limit. Rounding to
// nearest has a mean of 1/4 and a signed mean of 0; truncation has 1/2 for both.
const (
	meanLimit   = 0.4
	signedLimit = 0.2
	sampleSlack = 1.5  // over √n: five standard deviations of the mean of n roundings
	maxSamples  = 2048 // distinct results that the means are taken over
)

// expectation is what one result must be.
type expectation struct {
	typ  hal.Type
	want *hal.Tensor // of a wider type, where the result is rounded

	// limit returns the error allowed in element i. If nil, the bits must match, though any NaN
	// stands for a NaN.
	limit func(i int) float64

	overflow  float64 // the magnitude from which a result may be infinite, or 0 for none
	saturates bool    // an overflow may give that magnitude instead
	unbiased  bool    // the errors are roundings of unrelated values, so their means are limited
}

func exactly(want *hal.Tensor) expectation { return expectation{typ: want.Type(), want: want} }

// same fails the case unless got has the bits of want.
func (t *trial) same(what string, got, want *hal.Tensor) { t.ok(what, exactly(want).check(got)) }

func (t *trial) sameBytes(what string, got, want []byte) {
	t.same(what, tensor.Of(got), tensor.Of(want))
}

func (t *trial) meets(got []*hal.Tensor, want []expectation) {
	if len(got) != len(want) {
		t.failf("there are %d results, and must be %d", len(got), len(want))
	}
	for i, e := range want {
		t.ok(fmt.Sprint("result ", i), e.check(got[i]))
	}
}

func (e expectation) check(got *hal.Tensor) error {
	if err := got.Check(); err != nil {
		return err
	}
	if !got.Type().Equal(e.typ) {
		return fmt.Errorf("it is %v, and must be %v", got.Type(), e.typ)
	}
	if e.want.DType() == got.DType() && bytes.Equal(got.Bytes(), e.want.Bytes()) {
		return nil
	}
	var means errorMeans
	worst, worstAt, wrong := 0.0, 0, 0
	for i := range got.Len() {
		share := e.share(got, i)
		if math.Abs(share) > 1 {
			wrong++
		}
		if math.Abs(share) > worst {
			worst, worstAt = math.Abs(share), i
		}
		if e.unbiased {
			means.add(share, e.want.Float(i))
		}
	}
	if wrong > 0 {
		return fmt.Errorf("%d of %d elements are wrong; %s", wrong, got.Len(), e.describe(got, worstAt))
	}
	if problem := means.problem(); problem != "" {
		return fmt.Errorf("%s; %s", problem, e.describe(got, worstAt))
	}
	return nil
}

// share returns the signed error of an element over its limit.
func (e expectation) share(result *hal.Tensor, i int) float64 {
	got, want := result.Float(i), e.want.Float(i)
	switch {
	case got != got && want != want:
		return 0
	case e.limit == nil && bytes.Equal(elementBytes(result, i), elementBytes(e.want, i)):
		return 0
	case e.limit == nil || got != got || want != want:
		return inf
	case got == want:
		return 0
	}
	limit := e.limit(i)
	overflowed := math.IsInf(got, 0) || e.saturates && math.Abs(got) == e.overflow
	switch {
	case overflowed && e.overflow != 0 && (got < 0) == (want < 0) && (math.IsInf(want, 0) || math.Abs(want)+limit > e.overflow):
		return 0
	case math.IsInf(got, 0) || math.IsInf(want, 0):
		return inf
	case limit != limit:
		return 0 // its terms are infinite, so nothing bounds it
	}
	return (got - want) / limit
}

func elementBytes(t *hal.Tensor, i int) []byte {
	return t.Bytes()[i*t.DType().Size():][:t.DType().Size()]
}

func (e expectation) describe(got *hal.Tensor, i int) string {
	position := make([]int, len(e.typ.Shape))
	for axis, stride := range e.typ.Shape.Strides() {
		position[axis] = i / stride % e.typ.Shape[axis]
	}
	text := fmt.Sprintf("the worst element, %v of %v, is %s and should be %s",
		position, e.typ, formatElement(got, i), formatElement(e.want, i))
	if e.limit != nil && e.limit(i) > 0 {
		text += fmt.Sprintf(" ± %.3g", e.limit(i))
	}
	if !slices.ContainsFunc(elementBytes(got, i), func(b byte) bool { return b != poison }) {
		text += " (it holds the poison: was it written?)"
	}
	return text
}

func formatElement(t *hal.Tensor, i int) string {
	switch dtype := t.DType(); {
	case dtype == hal.Float64:
		return fmt.Sprint(t.Float(i))
	case tensor.Floats.Has(dtype):
		return fmt.Sprintf("%.9g", t.Float(i))
	case dtype == hal.Bool:
		return fmt.Sprint(t.Bytes()[i])
	case dtype == hal.Uint64:
		return fmt.Sprint(uint64(t.Int(i)))
	}
	return fmt.Sprint(t.Int(i))
}

// errorMeans sums errors over distinct results, since equal ones repeat one rounding.
type errorMeans struct {
	seen                  map[float64]bool
	size, signed, outward float64
}

func (m *errorMeans) add(share, want float64) {
	if len(m.seen) >= maxSamples || want != want || m.seen[want] {
		return
	}
	if m.seen == nil {
		m.seen = map[float64]bool{}
	}
	m.seen[want] = true
	m.size += math.Abs(share)
	m.signed += share
	m.outward += share * math.Copysign(1, want)
}

func (m *errorMeans) problem() string {
	n := float64(len(m.seen))
	for _, mean := range []struct {
		name       string
		sum, limit float64
	}{
		{"signed mean error", m.signed, signedLimit},
		{"signed mean error away from zero", m.outward, signedLimit},
		{"mean error", m.size, meanLimit},
	} {
		if limit := mean.limit + sampleSlack/math.Sqrt(n); math.Abs(mean.sum/n) > limit {
			return fmt.Sprintf("the %s is %.2f of the elements' limits, and may be %.2f", mean.name, mean.sum/n, limit)
		}
	}
	return ""
}
