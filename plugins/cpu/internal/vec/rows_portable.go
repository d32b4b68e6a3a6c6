package vec

import "math"

var portableRows = rowKernels{
	folds: [...]func(*rows){Sum: foldOf(Sum), Product: foldOf(Product), Max: foldOf(Max), Min: foldOf(Min)},
	// peak is Max, but may overlook a NaN.
	peak: foldOf(Max),
	// These three add up a function of the shifted values. The last two also store something.
	squares: sumOf(func(x float32, _ *float32) float32 { return x * x }),
	exp: sumOf(func(x float32, dst *float32) float32 {
		*dst = float32(math.Exp(float64(x)))
		return *dst
	}),
	expKeepingShifted: sumOf(func(x float32, dst *float32) float32 {
		*dst = x
		return float32(math.Exp(float64(x)))
	}),
	normalize: normalizeRows,
	spread: func(r *rows) {
		for i, value := range r.shift[:r.count] {
			row := r.dst[i*r.length:][:r.length]
			for j := range row {
				row[j] = value
			}
		}
	},
}

func foldOf(f Fold) func(*rows) {
	return func(r *rows) { foldRows(f, r.result[:r.count], r.src, r.length) }
}

func foldRows[T Number](f Fold, dst, src []T, length int) {
	for i := range dst {
		total, row := src[i*length], src[i*length+1:(i+1)*length]
		switch f {
		case Sum:
			total += sum(row)
		case Product:
			for _, x := range row {
				total *= x
			}
		case Max:
			for _, x := range row {
				total = max(total, x)
			}
		case Min:
			for _, x := range row {
				total = min(total, x)
			}
		}
		dst[i] = total
	}
}

// sum adds halves, so that the error of floats grows with the logarithm of the length.
func sum[T Number](values []T) T {
	if n := len(values); n > 256 {
		return sum(values[:n/2]) + sum(values[n/2:])
	}
	var a, b, c, d T
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a+values[0], b+values[1], c+values[2], d+values[3]
	}
	for _, x := range values {
		a += x
	}
	return a + b + (c + d)
}

func sumOf(term func(x float32, dst *float32) float32) func(*rows) {
	return func(r *rows) {
		for i, shift := range r.shift[:r.count] {
			total, dst := 0.0, r.dst[i*r.length:][:r.length]
			for j, x := range r.src[i*r.length:][:r.length] {
				total += float64(term(x-shift, &dst[j]))
			}
			r.result[i] = float32(total)
		}
	}
}

func normalizeRows(r *rows) {
	for i, shift := range r.shift[:r.count] {
		factor, dst := r.factor[i], r.dst[i*r.length:][:r.length]
		for j, x := range r.src[i*r.length:][:r.length] {
			y := (x - shift) * factor
			if r.scale != nil {
				y *= r.scale[j]
			}
			if r.bias != nil {
				y += r.bias[j]
			}
			dst[j] = y
		}
	}
}
