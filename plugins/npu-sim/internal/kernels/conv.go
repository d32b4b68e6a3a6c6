package kernels

import (
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/plugins/npu-sim/internal/timing"
	"github.com/gohal/gohal/sdk"
	"github.com/gohal/gohal/sdk/compute"
)

const (
	patchElements = 1 << 17 // that one task spreads out, so that they stay in the host's cache
	fewestPixels  = 256
)

// convolution is, for each image and group, the product of the filters and the windows spread
// out as columns. A transposed one reads an image with zeros between its pixels, as the chip does.
type convolution struct {
	images, groups, from, to int // from and to are the channels of one group
	y, x                     slide
	dtype                    tensor.DType
}

// slide is a window's movement along one axis.
type slide struct {
	in, out, window, stride, dilation, pad int
	transposed                             bool
}

// source returns the position that a tap reads for a position of the result, or -1 for a zero.
func (s slide) source(position, tap int) int {
	at := position*s.stride + tap*s.dilation - s.pad
	if s.transposed {
		spread := position + s.pad - tap*s.dilation
		if at = spread / s.stride; spread%s.stride != 0 {
			return -1
		}
	}
	if at < 0 || at >= s.in {
		return -1
	}
	return at
}

func newConvolution(o *op.Op, in []tensor.Layout, out tensor.Layout) product {
	image := in[0].Shape
	along := func(i int) slide {
		if i < 0 {
			return slide{in: 1, out: 1, window: 1, stride: 1}
		}
		return slide{
			image[2+i], out.Shape[2+i], o.Window[i], o.Strides[i], o.Dilations[i], o.Pads[i], o.Kind == op.ConvTranspose,
		}
	}
	return &convolution{
		images: image[0], groups: o.Groups, from: image[1] / o.Groups, to: out.Shape[1] / o.Groups,
		y: along(len(o.Window) - 2), x: along(len(o.Window) - 1), dtype: cubeType(in[0].DType),
	}
}

func (v *convolution) taps() int   { return v.y.window * v.x.window }
func (v *convolution) pixels() int { return v.y.out * v.x.out }

// shape packs small groups side by side in one tile, as for depthwise layers: C0 of them then
// cost what one would, though only the tile's diagonal is of use.
func (v *convolution) shape() timing.Product {
	c0 := timing.TileBytes / v.dtype.Size()
	packed := max(min(c0/max(v.from, 1), timing.TileRows/v.to, v.groups), 1)
	return timing.Product{
		Count: v.images * ((v.groups + packed - 1) / packed), Packed: packed,
		Rows: v.pixels(), Cols: packed * v.to, Channels: packed * v.from, Taps: v.taps(), ElementSize: v.dtype.Size(),
		LeftBytes: nc1hwc0(tensor.TypeOf(v.dtype, 1, packed*v.from, v.y.in, v.x.in)).size(),
	}
}

func (v *convolution) compute(c core, w *compute.Worker, images, filters []float32, call *sdk.Call) {
	if v.x.transposed {
		filters = v.byResult(w, filters)
	}
	var biases []float32
	if len(call.In) == 3 {
		biases = compute.Scratch[float32](w, v.groups*v.to)
		readFloats(biases, call.In[2])
	}
	depth, pixels := v.from*v.taps(), v.pixels()
	span := max(patchElements/max(depth, v.to), fewestPixels)
	spans := (pixels + span - 1) / span
	c.Engine.Pool.For(v.images*v.groups*spans, func(w *compute.Worker, i int) {
		plane, group, first := i/spans, i/spans%v.groups, i%spans*span
		count := min(span, pixels-first)
		patches, bias := compute.Scratch[float32](w, depth*count), biases
		v.spread(w, patches, images[plane*v.from*v.y.in*v.x.in:], first, count)
		if bias != nil {
			bias = bias[group*v.to:]
		}
		c.multiply(w, destination{call.Out[0], plane*v.to*pixels + first, pixels},
			compute.RowMajor(filters[group*v.to*depth:], v.to, depth), compute.RowMajor(patches, depth, count), bias)
	})
}

// byResult reorders a transposed convolution's filters to have a row for each result channel.
func (v *convolution) byResult(w *compute.Worker, filters []float32) []float32 {
	dst := temporary(w, tensor.Float32, tensor.Shape{v.groups, v.to, v.from, v.taps()})
	src := dst.Layout
	src.Strides = []int{v.from * v.to * v.taps(), v.taps(), v.to * v.taps(), 1}
	tensor.Copy(dst.Bytes, dst.Layout, tensor.ToBytes(filters), src)
	return sdk.Data[float32](dst)
}

// spread fills patches [from, taps, count] with what the pixels from first on read in one group.
func (v *convolution) spread(w *compute.Worker, patches, image []float32, first, count int) {
	sources, plane := compute.Scratch[int](w, count), v.y.in*v.x.in
	for tap := range v.taps() {
		v.locate(sources, tap, first)
		for channel := range v.from {
			dst, src := patches[(channel*v.taps()+tap)*count:][:count], image[channel*plane:]
			for i, at := range sources {
				if dst[i] = 0; at >= 0 {
					dst[i] = src[at]
				}
			}
		}
	}
}

// locate finds where in a plane one tap reads, for the pixels from first on.
func (v *convolution) locate(sources []int, tap, first int) {
	down, across := tap/v.x.window, tap%v.x.window
	for y, x := first/v.x.out, first%v.x.out; len(sources) > 0; y, x = y+1, 0 {
		row, n := v.y.source(y, down), min(v.x.out-x, len(sources))
		for i := range n {
			col := v.x.source(x+i, across)
			if sources[i] = row*v.x.in + col; row < 0 || col < 0 {
				sources[i] = -1
			}
		}
		sources = sources[n:]
	}
}
