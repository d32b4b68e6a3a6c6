package timing

import (
	"testing"
	"time"

	"github.com/gohal/gohal/plugins/npu-sim/internal/profile"
)

const mebi = 1 << 20

// paper has round figures: a cycle is 1 ns, in which the two cores multiply two tiles, take two
// from L1 and pass 512 bytes through their vector units, while memory gives 64 bytes.
func paper() *profile.Profile {
	return &profile.Profile{
		Cores: 2, ClockMHz: 1000, CubeMACs: 4096, VectorBytes: 256, L1Rate: 512,
		L0ABytes: 64 << 10, L0BBytes: 64 << 10, L0CBytes: 256 << 10, L1Bytes: mebi,
		MemoryGBPS: 64, LinkGBPS: 4, LinkLatencyUS: 10, LaunchUS: 5,
	}
}

func matMul(rows, depth, cols, size, leftBytes int) Work {
	return Work{Product: Product{
		Count: 1, Rows: rows, Cols: cols, Channels: depth, Taps: 1, ElementSize: size, LeftBytes: leftBytes,
	}}
}

func TestCasesWorkedOutOnPaper(t *testing.T) {
	square := matMul(1024, 1024, 1024, 2, 2*mebi)
	with := func(change func(*profile.Profile), w Work) Cost {
		p := paper()
		change(p)
		return Operator(p, w)
	}
	fastMemory := func(p *profile.Profile) { p.MemoryGBPS = 1e6 }
	depthwise := Product{Count: 2, Packed: 16, Rows: 1024, Cols: 16, Channels: 16, Taps: 9, ElementSize: 2}
	for _, c := range []struct {
		name   string
		got    Cost
		time   time.Duration
		detail string
	}{
		// 64³ tiles on 2 cores. L1 holds half of one operand, so the other is read twice: 6 MiB.
		{"float16", Operator(paper(), square), 131072, "cube; cube 100%, vector 0%, memory 75%"},
		// Tiles are twice as deep, and each operand is read once: 2 MiB.
		{"int8", Operator(paper(), matMul(1024, 1024, 1024, 1, mebi)), 65536, "cube; cube 100%, vector 0%, memory 50%"},
		// 2 MiB are held in 8 parts, and the other 2 MiB read for each: 18 MiB.
		{
			"small L1", with(func(p *profile.Profile) { p.L1Bytes = mebi / 4 }, square),
			294912, "memory; cube 44%, vector 0%, memory 100%",
		},
		// L0C holds one tile of sums, so each of the 64³ products takes two from L1, at one a cycle.
		{
			"small L0C", with(func(p *profile.Profile) { p.L0CBytes, p.L1Rate = 1024, 256 }, square),
			524288, "on-chip buffers; cube 25%, vector 0%, memory 19%",
		},
		// 32 MiB of weights and 128 KiB for the row, padded to 16.
		{"one row", Operator(paper(), matMul(1, 4096, 4096, 2, 128<<10)), 526336, "memory; cube 0%, vector 0%, memory 100%"},
		// 2³ tiles, for 17³ useful multiply-adds in 8·4096.
		{"padding", with(fastMemory, matMul(17, 17, 17, 2, 2048)), 4, "cube; cube 15%, vector 0%, memory 0%"},
		// One tile of results keeps one core busy, 64 tiles deep.
		{"idle core", with(fastMemory, matMul(16, 1024, 16, 2, 0)), 64, "cube; cube 50%, vector 0%, memory 0%"},
		// 2·9·(64+4) tiles come from L1. The cube takes 2·64·9/2 cycles, of which the diagonals count.
		{"depthwise", with(fastMemory, Work{Product: depthwise}), 612, "on-chip buffers; cube 6%, vector 0%, memory 0%"},
		{
			"many passes", Operator(paper(), Work{Vector: 32 * mebi, Traffic: 2 * mebi}),
			65536, "vector; cube 0%, vector 100%, memory 50%",
		},
		{
			"a trifle", Launch(paper()).Then(Operator(paper(), Work{Vector: 4, Traffic: 640})),
			5010, "latency; cube 0%, vector 0%, memory 0%",
		},
		{"large copy", Transfer(paper(), 4e6), 1010 * time.Microsecond, "link; link 99%"},
		{"small copy", Transfer(paper(), 400), 10100, "latency; link 1%"},
	} {
		if want := "modelled: bound by " + c.detail; c.got.Time != c.time || c.got.String() != want {
			t.Errorf("%s: %v, %q; want %v, %q", c.name, c.got.Time, c.got, c.time, want)
		}
	}
}

func TestStreamsOverlapOnDifferentEnginesOnly(t *testing.T) {
	var s Schedule
	a, b, late := &Clock{Schedule: &s}, &Clock{Schedule: &s}, &Clock{Schedule: &s}
	expect := func(what string, c *Clock, want time.Duration) {
		t.Helper()
		if got := c.Now(); got != want {
			t.Errorf("%s: at %d, want %d", what, got, want)
		}
	}
	a.Book(Inbound, 100)
	b.Book(Cores, 130)
	expect("a kernel beside a copy", b, 130)
	a.Book(Cores, 10)
	expect("a kernel after another stream's", a, 140)
	b.Resume(a.Now())
	b.Book(Outbound, 5)
	expect("a copy after an event", b, 145)
	b.Awaited()
	expect("a stream that was running when the host waited", a, 140)
	expect("a stream that starts after the host waited", late, 145)
}
