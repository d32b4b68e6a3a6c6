package conformance

import (
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
)

type accuracyClass uint8

const (
	rounded    accuracyClass = iota // within a limit, where the result is a float; else exact
	sameValue                       // exact, but for the sign of a zero
	sameBits                        // exact on every device, whatever it announces
	quantizing                      // exact, unless the device announces 16-bit arithmetic
)

// accuracy says how far an operator's results may lie from the true ones. A rounded element may
// be off by one step of its type, plus so many roundings of the magnitude of its terms.
type accuracy struct {
	class      accuracyClass
	roundings  func(solved) float64
	magnitude  func(solved) func(i int) float64
	products   func(solved) float64 // further roundings, to [hal.DeviceInfo.Products]
	underflows bool                 // it is an approximation, whose tiniest results may be zero
}

// approximation is the roundings allowed to a function such as Exp: 4 to 8 steps of the result.
const approximation = 8

// fastConvolution is the factor by which Winograd's method may grow a convolution's error.
const fastConvolution = 4

func accuracyOf(k *op.Kind) accuracy {
	if k.Class == op.View {
		return accuracy{class: sameBits}
	}
	switch k {
	case op.Copy, op.Cast, op.Fill, op.Iota, op.RandomUniform, op.Concat, op.Pad, op.Gather, op.GatherElements:
		return accuracy{class: sameBits}
	case op.Neg, op.Abs, op.Sign, op.Floor, op.Ceil, op.Round, op.Min, op.Max, op.Relu, op.Clip, op.Where,
		op.ReduceMax, op.ReduceMin, op.MaxPool, op.TopK, op.ScatterElements:
		return accuracy{class: sameValue}
	case op.Quantize, op.DynamicQuantize:
		return accuracy{class: quantizing}
	case op.Add, op.Sub, op.Mul, op.Rem:
		return accuracy{roundings: fixed(0), magnitude: ofResult}
	case op.Div, op.Sqrt, op.LeakyRelu, op.Dequantize:
		return accuracy{roundings: fixed(2), magnitude: ofResult}
	case op.ReduceSum, op.ReduceMean, op.CumSum, op.AvgPool:
		return accuracy{roundings: ofTerms, magnitude: ofAbsoluteOperands}
	case op.ReduceProd, op.CumProd:
		return accuracy{roundings: ofTerms, magnitude: ofResult}
	case op.MatMul, op.ConvTranspose:
		return accuracy{roundings: ofTerms, magnitude: ofAbsoluteOperands, products: fixed(2)}
	case op.Conv:
		return accuracy{roundings: orFaster(ofTerms), magnitude: ofAbsoluteOperands, products: orFaster(fixed(2))}
	case op.Attention:
		return accuracy{roundings: attentionRoundings, magnitude: ofAttention, products: attentionProducts}
	case op.LayerNorm, op.RMSNorm:
		return accuracy{roundings: ofTerms, magnitude: ofNormalized}
	case op.Softmax, op.LogSoftmax:
		roundings := func(s solved) float64 { return approximation + ofTerms(s) }
		return accuracy{roundings: roundings, magnitude: ofFunction, underflows: true}
	case op.Fused:
		roundings := func(s solved) float64 { return approximation * float64(len(s.op.Chain)) }
		return accuracy{roundings: roundings, magnitude: ofFunction, underflows: true}
	}
	return accuracy{roundings: fixed(approximation), magnitude: ofFunction, underflows: true}
}

func fixed(count float64) func(solved) float64 { return func(solved) float64 { return count } }

// summing bounds the roundings of a sum of n terms in any order. They add up like a random walk,
// whose standard deviation is at most 0.34√n when the terms are added one by one.
func summing(n int) float64 { return 4 + 3*math.Sqrt(float64(n)) }

func ofTerms(s solved) float64 {
	x := s.in[0].Shape()
	switch s.op.Kind {
	case op.MatMul, op.LayerNorm, op.RMSNorm:
		return summing(x[len(x)-1])
	case op.Conv, op.ConvTranspose:
		return summing(x[1] / s.op.Groups * hal.Shape(s.op.Window).Len())
	case op.AvgPool:
		return summing(hal.Shape(s.op.Window).Len())
	case op.ReduceSum, op.ReduceMean, op.ReduceProd:
		return summing(x.Len() / max(s.want.Len(), 1))
	}
	return summing(x[s.op.Axis])
}

func orFaster(roundings func(solved) float64) func(solved) float64 {
	return func(s solved) float64 {
		if slices.Max(s.op.Window) >= 3 {
			return fastConvolution * roundings(s)
		}
		return roundings(s)
	}
}

func ofResult(s solved) func(int) float64 { return s.size }

// ofAbsoluteOperands is the sum of the terms' magnitudes, for an operator that is a sum.
func ofAbsoluteOperands(s solved) func(int) float64 {
	in := make([]*hal.Tensor, len(s.in))
	for i, value := range s.in {
		in[i] = absolute(value)
	}
	return s.t.reference(s.op, in...)[0].Float
}

// ofFunction is the result's own magnitude, plus that of any terms which cancel in its formula.
func ofFunction(s solved) func(int) float64 {
	operand := func(n, i int) float64 { return math.Abs(s.in[n].Float(i)) }
	extra := func(int) float64 { return 0 }
	switch s.op.Kind {
	case op.Gelu, op.HardSwish:
		extra = func(i int) float64 { return min(operand(0, i), 8) } // beyond that the gate is 0 or 1
	case op.HardSigmoid:
		extra = func(int) float64 { return math.Abs(s.op.Beta) }
	case op.Pow, op.Softmax:
		// An exponential turns the rounding of its argument into a relative error.
		extra = func(i int) float64 { return s.size(i) * min(math.Abs(math.Log(s.size(i))), 1024) }
	case op.LogSoftmax:
		extra = func(i int) float64 { return 1 + operand(0, i) }
	case op.AddUpdate:
		s.op.Alpha, s.op.Beta, s.op.Gamma = math.Abs(s.op.Alpha), math.Abs(s.op.Beta), math.Abs(s.op.Gamma)
		return ofAbsoluteOperands(s)
	case op.Fused, op.Resize:
		extra = func(int) float64 { return ordinaryBound }
	case op.RandomNormal:
		extra = func(int) float64 { return 8 } // the angle's rounding, times the largest radius
	}
	return func(i int) float64 { return s.size(i) + extra(i) }
}

// ofNormalized is (|x| + mean|x|) / deviation * |scale| + |bias|. A variance taken as the
// difference of two large means does not meet it.
func ofNormalized(s solved) func(int) float64 {
	x, out := s.in[0].Floats(), make([]float64, s.want.Len())
	n := s.want.Shape()[len(s.want.Shape())-1]
	for start := 0; start < len(x); start += n {
		var mean, size, variance float64
		for _, v := range x[start : start+n] {
			size += math.Abs(v) / float64(n)
			if s.op.Kind == op.LayerNorm {
				mean += v / float64(n)
			}
		}
		for _, v := range x[start : start+n] {
			variance += (v - mean) * (v - mean) / float64(n)
		}
		for j, v := range x[start : start+n] {
			out[start+j] = (math.Abs(v) + size) / math.Sqrt(variance+s.op.Epsilon)
			if len(s.in) > 1 {
				out[start+j] *= math.Abs(s.in[1].Float(j))
			}
			if len(s.in) > 2 {
				out[start+j] += math.Abs(s.in[2].Float(j))
			}
		}
	}
	return func(i int) float64 { return out[i] }
}

func ofAttention(s solved) func(int) float64 {
	in := slices.Clone(s.in)
	in[2] = absolute(in[2])
	return s.t.reference(s.op, in...)[0].Float
}

// attentionSizes returns the number and length of the keys, and the magnitude of a score's terms
// for ordinary operands, by which its error enters each weight.
func attentionSizes(s solved) (keys, length int, score float64) {
	shape := s.in[1].Shape()
	keys, length = shape[len(shape)-2], shape[len(shape)-1]
	return keys, length, math.Abs(s.op.Alpha) * float64(length)
}

func attentionRoundings(s solved) float64 {
	keys, length, score := attentionSizes(s)
	return approximation + summing(keys) + score*summing(length)
}

func attentionProducts(s solved) float64 {
	_, _, score := attentionSizes(s)
	return 2 + 2*score
}
