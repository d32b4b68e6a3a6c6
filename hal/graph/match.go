package graph

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Ways to read the old graph that do not depend on the order in which an exporter multiplies.

// matchDepth bounds how far a pattern looks back from a node, which keeps matching linear.
const matchDepth = 5

// inner returns the node of a kind that makes v, if v has only one reading and so would vanish
// with a pattern that holds it.
func (w *Rewriter) inner(v *Value, kind *op.Kind) *Node {
	if v == nil || len(w.Readers(v)) != 1 {
		return nil
	}
	return v.From(kind)
}

// product is factor times the values over, divided by those under.
type product struct {
	factor      float64
	over, under []*Value
}

// productOf takes a value apart through multiplications and divisions. Below v itself, it stops
// at values that have other readers.
func (w *Rewriter) productOf(v *Value) product {
	p := product{factor: 1}
	var walk func(part *Value, inverse bool, depth int)
	walk = func(part *Value, inverse bool, depth int) {
		n := cmp.Or(part.From(op.Mul), part.From(op.Div))
		switch number := part.Const != nil && part.Const.Len() == 1 && part.Rank() <= max(v.Rank(), 0); {
		case number && inverse:
			p.factor /= part.Const.Float(0)
		case number:
			p.factor *= part.Const.Float(0)
		case n != nil && depth < matchDepth && (depth == 0 || len(w.Readers(part)) == 1):
			walk(n.In[0], inverse, depth+1)
			walk(n.In[1], inverse != (n.Op.Kind == op.Div), depth+1)
		case inverse:
			p.under = append(p.under, part)
		default:
			p.over = append(p.over, part)
		}
	}
	walk(v, false, 0)
	return p
}

// unscaled reads v as a number times a value of the same rank; at worst, as 1 times itself.
func (w *Rewriter) unscaled(v *Value) (*Value, float64) {
	if p := w.productOf(v); len(p.over) == 1 && len(p.under) == 0 && p.over[0].Rank() == v.Rank() {
		return p.over[0], p.factor
	}
	return v, 1
}

// cubic holds the coefficients of a polynomial, from the constant one up.
type cubic [4]float64

// polynomialOf writes v as a polynomial in x, if it is a small one.
func polynomialOf(v, x *Value, depth int) (p cubic, ok bool) {
	if v == x {
		return cubic{0, 1}, true
	}
	if v.Const != nil && v.Const.Len() == 1 {
		return cubic{v.Const.Float(0)}, true
	}
	n := cmp.Or(v.From(op.Add), v.From(op.Mul), v.From(op.Div))
	if n == nil || depth > matchDepth {
		return p, false
	}
	a, okA := polynomialOf(n.In[0], x, depth+1)
	b, okB := polynomialOf(n.In[1], x, depth+1)
	ok = okA && okB
	for i := range p {
		switch n.Op.Kind {
		case op.Add:
			p[i] = a[i] + b[i]
		case op.Div:
			p[i], ok = a[i]/b[0], ok && b == cubic{b[0]}
		default:
			for j := range b {
				if i+j < len(p) {
					p[i+j] += a[i] * b[j]
				} else if a[i]*b[j] != 0 {
					ok = false
				}
			}
		}
	}
	return p, ok
}

// isPolynomial reports whether v is this polynomial in x.
func isPolynomial(v, x *Value, want cubic) bool {
	got, ok := polynomialOf(v, x, 0)
	return ok && slices.EqualFunc(got[:], want[:], func(a, b float64) bool { return near(x.DType(), a, b) })
}

// near reports whether got is want, but for the rounding of a few constants of a float type.
func near(dtype tensor.DType, got, want float64) bool {
	tolerance := 1e-6
	switch dtype {
	case tensor.Float64:
		tolerance = 1e-15
	case tensor.Float16:
		tolerance = 0x1p-10
	case tensor.BFloat16:
		tolerance = 0x1p-7
	}
	return math.Abs(got-want) <= tolerance*math.Abs(want)
}

// times multiplies a new value by what is left of a pattern's factor, or returns nil if that
// does not fit its type.
func (b *Builder) times(v *Value, factor float64) *Value {
	if v == nil || near(v.DType(), factor, 1) {
		return v
	}
	if c := like(v, factor); near(v.DType(), c.Const.Float(0), factor) && finite(c) {
		return b.Do(op.Mul, v, c)
	}
	return nil
}

// bothOrders yields a pair as it is, and then swapped.
func bothOrders(pair []*Value) iter.Seq2[*Value, *Value] {
	return func(yield func(a, b *Value) bool) {
		_ = len(pair) == 2 && yield(pair[0], pair[1]) && yield(pair[1], pair[0])
	}
}
