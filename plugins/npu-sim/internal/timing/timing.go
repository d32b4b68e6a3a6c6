// Package timing is the simulator's model of time. It is a roofline over tiles: the units of a
// core work at once, so an operator takes as long as the busiest of them. Nothing here is measured.
package timing

import (
	"fmt"
	"math"
	"time"

	"github.com/gohal/gohal/plugins/npu-sim/internal/profile"
)

// The cube unit multiplies tiles of TileRows rows, each TileBytes long: C0 elements.
const (
	TileRows  = 16
	TileBytes = 32

	tileMACs = TileRows * TileRows * TileBytes / 2 // in float16
	sumBytes = 4
)

// Work is what one operator asks of the chip.
type Work struct {
	Product Product
	Vector  int // bytes that pass through the vector unit, counted once for each pass
	Traffic int // bytes to and from device memory, apart from the cube's operands
}

// Product is Count products on the cube unit, each of Rows by Cols sums over Channels at each of Taps.
type Product struct {
	Count, Rows, Cols, Channels, Taps int
	ElementSize                       int

	// Packed, if above 1, says that each is so many smaller products along a diagonal.
	Packed int

	// LeftBytes is the size of one left operand in memory. For a convolution that is the image,
	// since its windows are spread out on the chip.
	LeftBytes int
}

// Cost is modelled time, with the seconds that went to each cause.
type Cost struct {
	Time time.Duration

	overhead, cube, buffers, vector, memory, link float64
	useful                                        float64 // of cube: what was not spent on padding
}

// Operator returns the cost of work, without that of launching it.
func Operator(p *profile.Profile, w Work) Cost {
	c := Cost{
		vector: cycles(p, math.Ceil(float64(w.Vector)/float64(p.Cores*p.VectorBytes))),
		memory: float64(w.Traffic) / (p.MemoryGBPS * 1e9),
	}
	if w.Product.Count > 0 {
		c.addProduct(p, w.Product)
	}
	c.Time = duration(max(c.cube, c.buffers, c.vector, c.memory))
	return c
}

func (c *Cost) addProduct(p *profile.Profile, m Product) {
	count, cores, c0 := float64(m.Count), float64(p.Cores), TileBytes/m.ElementSize
	down, across, deep := parts(m.Rows, TileRows), parts(m.Cols, TileRows), float64(m.Taps)*parts(m.Channels, c0)

	// Each tile of results belongs to one core.
	perTile := cycles(p, tileMACs/float64(p.CubeMACs))
	c.cube = math.Ceil(count*down*across/cores) * deep * perTile
	macs := count * float64(m.Rows) * float64(m.Cols) * float64(m.Channels) * float64(m.Taps) / float64(max(m.Packed, 1))
	c.useful = macs / float64(TileRows*TileRows*c0) / cores * perTile

	// A square block of sums stays in L0C while its operands stream from L1 through L0A and L0B.
	side := min(int(math.Sqrt(float64(p.L0CBytes/sumBytes))), p.L0ABytes/TileBytes, p.L0BBytes/TileBytes)
	side -= side % TileRows
	tiles := count * deep * (down*parts(m.Cols, side) + across*parts(m.Rows, side))
	c.buffers = cycles(p, tiles*TileRows*TileBytes/(cores*float64(p.L1Rate)))

	// One operand is held in L1, a part at a time, and the other is read once for each part.
	left, right := float64(m.LeftBytes), across*deep*TileRows*TileBytes
	reads := func(held, streamed float64) float64 { return held + streamed*math.Ceil(held/float64(p.L1Bytes)) }
	c.memory += count * min(reads(left, right), reads(right, left)) / (p.MemoryGBPS * 1e9)
}

// Launch returns the cost of starting one kernel, or one whole graph.
func Launch(p *profile.Profile) Cost {
	return Cost{Time: duration(p.LaunchUS / 1e6), overhead: p.LaunchUS / 1e6}
}

// Transfer returns the cost of one copy between the host and the device.
func Transfer(p *profile.Profile, bytes int) Cost {
	c := Cost{overhead: p.LinkLatencyUS / 1e6, link: float64(bytes) / (p.LinkGBPS * 1e9)}
	c.Time = duration(c.overhead + c.link)
	return c
}

// Stall returns the cost of waiting.
func Stall(d time.Duration) Cost { return Cost{Time: d, overhead: d.Seconds()} }

// Then returns the cost of c followed by next.
func (c Cost) Then(next Cost) Cost {
	return Cost{
		c.Time + next.Time, c.overhead + next.overhead, c.cube + next.cube, c.buffers + next.buffers,
		c.vector + next.vector, c.memory + next.memory, c.link + next.link, c.useful + next.useful,
	}
}

// Bottleneck names what took longest.
func (c Cost) Bottleneck() string {
	name, longest := "latency", c.overhead
	for _, cause := range []struct {
		name    string
		seconds float64
	}{
		{"cube", c.cube}, {"on-chip buffers", c.buffers}, {"vector", c.vector}, {"memory", c.memory}, {"link", c.link},
	} {
		if cause.seconds > longest {
			name, longest = cause.name, cause.seconds
		}
	}
	return name
}

// String gives the bottleneck, and how much of each unit's peak rate was put to use.
func (c Cost) String() string {
	share := func(seconds float64) float64 { return min(100*seconds/max(c.Time.Seconds(), 1e-9), 100) }
	if c.link > 0 {
		return fmt.Sprintf("modelled: bound by %s; link %.0f%%", c.Bottleneck(), share(c.link))
	}
	return fmt.Sprintf("modelled: bound by %s; cube %.0f%%, vector %.0f%%, memory %.0f%%",
		c.Bottleneck(), share(c.useful), share(c.vector), share(c.memory))
}

func parts(n, size int) float64 { return float64((n + size - 1) / size) }

func cycles(p *profile.Profile, n float64) (seconds float64) { return n / (p.ClockMHz * 1e6) }

func duration(seconds float64) time.Duration { return time.Duration(math.Round(seconds * 1e9)) }
