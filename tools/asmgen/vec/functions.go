package main

import (
	"math"
	"slices"

	"github.com/gohal/gohal/tools/asmgen/simd"
)

// Coefficients that no formula gives are minimax fits of the relative error, lowest power first.

func functionKernels() []kernel {
	pow := binary("Pow", f32, 2, gen.pow)
	pow.lane = 8
	return []kernel{
		unary("Exp", f32, 4, gen.exp), unary("Exp", f64, 3, gen.exp),
		unary("Log", f32, 2, gen.log), unary("Log", f64, 2, gen.log), unary("Log1p", f32, 2, gen.log1p), pow,
		unary("Sigmoid", f32, 3, gen.sigmoid), unary("Sigmoid", f64, 3, gen.sigmoid),
		unary("Silu", f32, 3, func(g gen, x val) val { return g.mul(x, g.sigmoid(x)) }),
		unary("Tanh", f32, 4, gen.tanh), unary("Tanh", f64, 2, gen.tanh64), unary("Erf", f32, 4, gen.erf),
		unary("Gelu", f32, 3, gen.gelu), unary("GeluTanh", f32, 3, gen.geluTanh),
		unary("Sinh", f32, 2, gen.sinh), unary("Cosh", f32, 3, gen.cosh),
		unary("Asinh", f32, 1, gen.asinh), unary("Acosh", f32, 1, gen.acosh), unary("Atanh", f32, 1, gen.atanh),
		unary("Sin", f32, 3, gen.sin), unary("Cos", f32, 3, gen.cos),
		unary("Tan", f32, 2, func(g gen, x val) val { return g.div(g.sin(x), g.cos(x)) }),
		unary("Asin", f32, 2, gen.asin), unary("Acos", f32, 2, gen.acos), unary("Atan", f32, 2, gen.atan),
	}
}

// format returns the bits of a lane's fraction, and the bias of its exponent.
func (g gen) format() (fraction, bias int) {
	if g.double() {
		return 52, 1023
	}
	return 23, 127
}

// nearest rounds x*factor to a whole n. The low bits of tagged hold n+offset as an integer.
func (g gen) nearest(x val, factor float64, offset int) (n, tagged val) {
	fraction, _ := g.format()
	magic := g.num(math.Ldexp(1.5, fraction) + float64(offset))
	tagged = g.fma(x, g.num(factor), magic)
	return g.sub(tagged, magic), tagged
}

// twoTo turns a tagged, biased exponent into a power of two.
func (g gen) twoTo(tagged val) val {
	fraction, _ := g.format()
	return g.shiftLeft(tagged, fraction)
}

// The first part has so few bits that its product with an exponent is exact.
const (
	ln2High32 = 0x1.62e4p-1
	ln2High64 = 0x1.62e42feep-1
)

func (g gen) ln2() (high, low float64) {
	if g.double() {
		return ln2High64, math.Ln2 - ln2High64
	}
	return ln2High32, math.Ln2 - ln2High32
}

// splitExp finds r and n with exp(x) = exp(r) * 2^n. It overwrites x.
func (g gen) splitExp(x val, offset int) (r, tagged val) {
	n, tagged := g.nearest(x, math.Log2E, offset)
	high, low := g.ln2()
	return g.addProduct(g.addProduct(x, n, g.num(-high)), n, g.num(-low)), tagged
}

// expNear0 is exp for |r| <= ln(2)/2.
func (g gen) expNear0(r val) val {
	if g.double() {
		return g.poly(r, expSeries(14)...)
	}
	return g.poly(r, 1, 1, 0.49999994, 0.166665211, 0.041668389, 0.0083687352, 0.00138145592)
}

// shortExp is a term shorter than expNear0 for float32, and one unit in the last place worse.
var shortExp = []float64{1, 0.999999702, 0.499991477, 0.166676372, 0.0418980978, 0.00829028338}

func expSeries(terms int) []float64 {
	series := []float64{1}
	for k := 1; k < terms; k++ {
		series = append(series, series[k-1]/float64(k))
	}
	return series
}

// underflow is an argument whose exponential rounds to zero.
func (g gen) underflow() float64 {
	fraction, bias := g.format()
	return -float64(bias+fraction+2) * math.Ln2
}

func (g gen) exp(x val) val { return g.scaledExp(x, 0) }

// scaledExp is exp(x) * 2^power. It scales in two halves, to reach denormals and infinity.
func (g gen) scaledExp(x val, power int) val {
	_, bias := g.format()
	r, tagged := g.splitExp(g.clamp(x, g.underflow(), -g.underflow()), 2*bias+power)
	p, half := g.expNear0(r), g.shiftRight(tagged, 1)
	rest := g.op(g.integer("VPSUB"), tagged, half)
	return g.mul(g.mul(p, g.twoTo(half)), g.twoTo(rest))
}

// expOfNegative is exp for x <= 0, where results below 1e-38 may count as zero.
func (g gen) expOfNegative(x val) val {
	r, tagged := g.splitExp(g.atLeast(x, g.num(-88)), 127) // which gives an exponent of all zeros
	return g.mul(g.poly(r, shortExp...), g.twoTo(tagged))
}

// headroom is a power of two that keeps values normal until a last step rounds them.
const headroom = 64

func (g gen) sigmoid(x val) val {
	_, bias := g.format()
	r, tagged := g.splitExp(g.atLeast(g.or(x, g.signBit()), g.num(g.underflow())), bias+headroom)
	e, one := g.mul(g.expNear0(r), g.twoTo(tagged)), g.num(1<<headroom)
	numerator := g.pick(g.compare(x, simd.GreaterEqual, g.num(0)), one, e)
	return g.div(numerator, g.add(e, one))
}

// oddRational is x*p(x²)/q(x²), for a function that has rounded to ±1 by the limit.
func (g gen) oddRational(x val, limit float64, p, q []float64) val {
	x = g.clamp(x, -limit, limit)
	square := g.mul(x, x)
	above := g.mul(x, g.poly(square, p...))
	return g.clamp(g.div(above, g.poly(square, q...)), -1, 1)
}

func (g gen) tanh(x val) val {
	return g.oddRational(x, 9.5, []float64{1, 0.133775011, 0.00349129224, 2.05341257e-05, 1.32429108e-08},
		[]float64{1, 0.46710822, 0.0258609205, 0.000327842426, 7.73248416e-07})
}

// tanh64 is m/(m+2) with m = exp(2|x|)-1.
func (g gen) tanh64(x val) val {
	r, tagged := g.splitExp(g.atMost(g.abs(g.add(x, x)), g.num(40)), 1023)
	scale := g.twoTo(tagged)
	m := g.addProduct(g.sub(scale, g.num(1)), scale, g.fma(g.mul(r, r), g.poly(r, expSeries(15)[2:]...), r))
	return g.withSign(g.div(m, g.add(m, g.num(2))), x)
}

func (g gen) erf(x val) val {
	return g.oddRational(x, 4.25,
		[]float64{1.12837911, 0.193545431, 0.0531018004, 0.00388336182, 0.00028456669, 1.98678413e-06},
		[]float64{1, 0.504857719, 0.115350157, 0.015207286, 0.0011855762, 3.74202355e-05})
}

// gelu takes the normal distribution's tail as exp(-a²/2) times a rational function of a = |x|,
// where 1+erf would cancel.
func (g gen) gelu(x val) val {
	a := g.atMost(g.abs(x), g.num(14.5))
	above := g.poly(a, 0.5, 0.43759498, 0.182690144, 0.0404418111, 0.00408560131)
	below := []float64{1, 1.67307484, 1.20029688, 0.468024969, 0.101379171, 0.0102409618}
	for i := range below {
		below[i] *= 1 << headroom
	}
	ratio := g.div(above, g.poly(a, below...))
	n, tagged := g.nearest(g.mul(a, a), -math.Log2E/2, 127+headroom)
	ratio = g.mul(ratio, g.twoTo(tagged))
	// The square enters r unrounded, because the exponential would magnify that error.
	high, low := g.ln2()
	r := g.addProduct(g.addProduct(g.mul(n, g.num(2*high)), a, a), n, g.num(2*low))
	series := slices.Clone(shortExp)
	for k := range series {
		series[k] *= math.Pow(-0.5, float64(k))
	}
	tail := g.mul(ratio, g.poly(r, series...))
	return g.mul(x, g.pick(g.compare(x, simd.Less, g.num(0)), tail, g.sub(g.num(1), tail)))
}

// geluTanh uses (1+tanh(u))/2 = sigmoid(2u).
func (g gen) geluTanh(x val) val {
	factor := 2 * math.Sqrt(2/math.Pi)
	return g.mul(x, g.sigmoid(g.mul(x, g.poly(g.mul(x, x), factor, factor*0.044715))))
}

func (g gen) cosh(x val) val {
	half := g.scaledExp(g.abs(x), -1)
	return g.add(half, g.div(g.num(0.25), half))
}

func (g gen) sinh(x val) val {
	half := g.scaledExp(g.abs(x), -1)
	far := g.withSign(g.sub(half, g.div(g.num(0.25), half)), x)
	near := g.mul(x, g.poly(g.mul(x, x), 1, 1.0/6, 1.0/120, 1.0/5040, 1.0/362880, 1.0/39916800))
	return g.pick(g.compare(g.abs(x), simd.Less, g.num(1)), near, far)
}

// logOfNormal is log(x * 2^power) for a positive, normal x. It writes x as m * 2^e with m near 1,
// and sums terms of the series of log(m) in s = (m-1)/(m+1).
func (g gen) logOfNormal(x, power val, terms int) val {
	fraction, bias := g.format()
	lowest, magic := g.bitsOf(math.Sqrt(0.5)), math.Ldexp(1, fraction)
	moved := g.op(g.integer("VPADD"), x, g.bits(g.bitsOf(1)-lowest))
	e := g.sub(g.or(g.shiftRight(moved, fraction), g.num(magic)), g.num(magic+float64(bias)))
	if power != nil {
		e = g.add(e, power)
	}
	f := g.sub(g.op(g.integer("VPADD"), g.and(moved, g.bits(1<<fraction-1)), g.bits(lowest)), g.num(1))
	s := g.div(f, g.add(f, g.num(2)))
	series := make([]float64, terms)
	for k := range series {
		series[k] = 2 / float64(2*k+3)
	}
	square := g.mul(s, s)
	excess := g.update(g.float("VFMSUB213"), g.poly(square, series...), square, f)
	high, low := g.ln2()
	return g.addProduct(g.addProduct(g.addProduct(f, s, excess), e, g.num(low)), e, g.num(high))
}

// logEdges mends y, a logarithm, where its argument x is not a positive, finite number.
func (g gen) logEdges(y, x val) val {
	y = g.pick(g.compare(x, simd.Less, g.num(math.Inf(1))), y, x)
	y = g.pick(g.compare(x, simd.Less, g.num(0)), g.num(math.NaN()), y)
	return g.pick(g.compare(x, simd.Equal, g.num(0)), g.num(math.Inf(-1)), y)
}

func (g gen) log(x val) val {
	fraction, bias := g.format()
	denormal := g.compare(x, simd.Less, g.num(math.Ldexp(1, 1-bias)))
	normal := g.mul(x, g.pick(denormal, g.num(1<<headroom), g.num(1)))
	return g.logEdges(g.logOfNormal(normal, g.pick(denormal, g.num(-headroom), g.num(0)), fraction/5), x)
}

// log1p adds back what rounding 1+x loses.
func (g gen) log1p(x val) val {
	sum := g.add(x, g.num(1))
	lost := g.div(g.sub(x, g.sub(sum, g.num(1))), sum)
	return g.logEdges(g.add(g.logOfNormal(sum, nil, 4), lost), sum)
}

// logOfDoubled is log1p(small) or, where the square of x could overflow, log(2x).
func (g gen) logOfDoubled(x, small val) val {
	large := g.compare(x, simd.Greater, g.num(1<<30))
	return g.add(g.log1p(g.pick(large, x, small)), g.pick(large, g.num(math.Ln2), g.num(0)))
}

func (g gen) asinh(x val) val {
	a, square := g.abs(x), g.mul(x, x)
	small := g.add(a, g.div(square, g.add(g.sqrt(g.add(square, g.num(1))), g.num(1))))
	return g.withSign(g.logOfDoubled(a, small), x)
}

func (g gen) acosh(x val) val {
	t := g.sub(x, g.num(1))
	return g.logOfDoubled(x, g.addProduct(g.clone(t), g.sqrt(t), g.sqrt(g.add(x, g.num(1)))))
}

func (g gen) atanh(x val) val {
	a := g.abs(x)
	return g.withSign(g.mul(g.log1p(g.div(g.add(a, a), g.sub(g.num(1), a))), g.num(0.5)), x)
}

// pow is for float32 operands on float64 lanes, whose spare bits take the error of y*log(x).
func (g gen) pow(x, y val) val {
	infinity, a := g.num(math.Inf(1)), g.abs(x)
	log := g.logOfNormal(a, nil, 5)
	log = g.pick(g.compare(a, simd.Less, infinity), log, a)
	log = g.pick(g.compare(a, simd.Equal, g.num(0)), g.num(math.Inf(-1)), log)
	// The product is NaN only for 0*Inf or a NaN operand, and 1^y and x^0 are always 1.
	power := g.pick(g.compare(y, simd.Equal, g.num(0)), g.num(0), g.mul(log, y))
	power = g.pick(g.compare(a, simd.Equal, g.num(1)), g.num(0), power)
	r, tagged := g.splitExp(g.clamp(power, -128, 128), 1023)
	result := g.mul(g.poly(r, expSeries(10)...), g.twoTo(tagged))

	half := g.mul(y, g.num(0.5))
	result = g.pick(g.compare(g.sub(half, g.round(simd.Down, half)), simd.Equal, g.num(0.5)), g.withSign(result, x), result)
	// The root is NaN just where x is finite and negative, which needs a whole y.
	root := g.sqrt(g.pick(g.compare(x, simd.Equal, g.num(math.Inf(-1))), g.num(0), x))
	fractional := g.pick(g.isNaN(root), root, result)
	return g.pick(g.compare(y, simd.Equal, g.round(simd.Down, y)), result, fractional)
}

// sinAfter is sin(x - turns*π), negated where the tag is odd. The three parts of π serve up to
// the limit that package vec checks.
func (g gen) sinAfter(x, turns, tagged val) val {
	const first, second = 0x1.921fb6p+1, -0x1.777a5cp-24
	r := g.clone(x)
	for _, part := range []float64{first, second, math.Pi - first - second} {
		g.addProduct(r, turns, g.num(-part))
	}
	r = g.xor(r, g.shiftLeft(tagged, 31))
	square := g.mul(r, r)
	p := g.mul(square, g.poly(square, -0.166666582, 0.00833304599, -0.000198080117, 2.60210322e-06))
	return g.clamp(g.addProduct(r, p, r), -1, 1)
}

func (g gen) sin(x val) val {
	turns, tagged := g.nearest(x, 1/math.Pi, 0)
	return g.sinAfter(x, turns, tagged)
}

func (g gen) cos(x val) val {
	turns, tagged := g.nearest(g.sub(x, g.num(math.Pi/2)), 1/math.Pi, 1)
	return g.sinAfter(x, g.add(turns, g.num(0.5)), tagged)
}

// arcsine returns asin(|x|) or, where far is set, asin(√((1-|x|)/2)), which is half of acos(|x|).
func (g gen) arcsine(x val) (angle, far val) {
	a := g.abs(x)
	far = g.compare(a, simd.Greater, g.num(0.5))
	square := g.pick(far, g.fma(a, g.num(-0.5), g.num(0.5)), g.mul(a, a))
	a = g.pick(far, g.sqrt(square), a)
	p := g.mul(square, g.poly(square, 0.166667521, 0.0749529749, 0.0454703756, 0.0241795182, 0.0421663038))
	return g.addProduct(a, p, a), far
}

func (g gen) asin(x val) val {
	angle, far := g.arcsine(x)
	return g.withSign(g.pick(far, g.fma(angle, g.num(-2), g.num(math.Pi/2)), angle), x)
}

func (g gen) acos(x val) val {
	angle, far := g.arcsine(x)
	angle = g.withSign(angle, x)
	start := g.pick(g.compare(x, simd.Less, g.num(0)), g.num(math.Pi), g.num(0))
	return g.pick(far, g.addProduct(start, angle, g.num(2)), g.sub(g.num(math.Pi/2), angle))
}

func (g gen) atan(x val) val {
	a := g.abs(x)
	far := g.compare(a, simd.Greater, g.num(1))
	a = g.pick(far, g.div(g.num(1), a), a)
	square := g.mul(a, a)
	p := g.mul(square, g.poly(square, -0.333331525, 0.199937731, -0.142110556, 0.106660046, -0.0755221471,
		0.0432118624, -0.0163679291, 0.00292069255))
	angle := g.addProduct(a, p, a)
	return g.withSign(g.pick(far, g.sub(g.num(math.Pi/2), angle), angle), x)
}
