package place

import (
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/op"
)

// Rough figures, which only have to tell a trifle from real work. They describe a modest CPU, so
// that in doubt a node stays on the device that the user put first.
const (
	secondsPerMultiplyAdd = 2e-10
	secondsPerElement     = 1e-9
	guessedSize           = 64 // of an unknown axis; the first is taken for a batch of one
	guessedIterations     = 16
)

// elements estimates the length of a tensor. It is a float because guesses can overflow.
func elements(t hal.Type) float64 {
	if t.Unranked {
		return guessedSize * guessedSize
	}
	count := 1.0
	for axis, size := range t.Shape {
		if size >= 0 || axis > 0 {
			count *= guess(size)
		}
	}
	return count
}

func guess(size int) float64 {
	if size < 0 {
		return guessedSize
	}
	return float64(size)
}

// Bytes returns the size of a tensor, with a guess for each size that is not known.
func Bytes(t hal.Type) int { return int(min(elements(t)*float64(t.DType.Size()), 1<<40)) }

// work estimates the seconds that a node takes. Moving elements about is no work worth a copy.
func work(n *graph.Node) (seconds float64) {
	for _, body := range n.Bodies {
		for _, inner := range body.Nodes {
			seconds += work(inner)
		}
	}
	kind := n.Op.Kind
	switch {
	case kind == op.Loop:
		return seconds * guessedIterations
	case kind.Class == op.Control || kind.Class == op.View || kind == op.Concat || kind == op.Copy:
		return seconds
	}
	touched := elements(n.Out[0].Type())
	if len(n.In) > 0 && kind != op.Gather {
		touched = max(touched, elements(n.In[0].Type()))
	}
	return touched*secondsPerElement + multiplyAdds(n)*secondsPerMultiplyAdd
}

func multiplyAdds(n *graph.Node) float64 {
	if len(n.In) < 2 || n.In[1].Rank() < 2 {
		return 0
	}
	out, second := elements(n.Out[0].Type()), n.In[1].Shape()
	switch n.Op.Kind {
	case op.MatMul, op.MatMulInteger:
		return out * guess(second[len(second)-2])
	case op.Attention:
		return 2 * out * guess(second[len(second)-2])
	case op.Conv, op.ConvInteger:
		return out * elements(hal.Type{Shape: second[1:]})
	case op.ConvTranspose:
		return elements(n.In[0].Type()) * elements(hal.Type{Shape: second[1:]})
	}
	return 0
}

// copyCost estimates the seconds that a value takes between a device and the host.
func copyCost(info hal.DeviceInfo, v *graph.Value) float64 {
	seconds := info.CopyLatency.Seconds()
	if info.CopyRate > 0 {
		seconds += float64(Bytes(v.Type())) / info.CopyRate
	}
	return seconds
}

func duration(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(10 * time.Nanosecond)
}
