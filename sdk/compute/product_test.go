package compute

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const guard = 12345

// wholeNumbers makes sums exact, whatever their order.
func wholeNumbers(r *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(r.Uint32()%8) - 4
	}
	return values
}

func randomMatrix(r *rand.Rand, rows, cols int) Matrix {
	if r.IntN(3) == 0 {
		return randomMatrix(r, cols, rows).T()
	}
	m := Matrix{Rows: rows, Cols: cols, ColStride: 1 + r.IntN(8)/7}
	m.RowStride = cols*m.ColStride + r.IntN(2)*3
	m.Data = wholeNumbers(r, rows*m.RowStride+1)
	return m
}

func (m *Matrix) at(i, j int) float32 { return m.Data[i*m.RowStride+j*m.ColStride] }

func randomSize(r *rand.Rand, largest int) int {
	return r.IntN(1 + []int{4, 20, 70, largest}[r.IntN(4)])
}

type addOffset struct{}

func (addOffset) Finish(_ *Worker, part Matrix, offset int) {
	for i := range part.Rows * part.Cols {
		at := i/part.Cols*part.RowStride + i%part.Cols
		part.Data[at] += float32(offset + at)
	}
}

func randomEpilogue(r *rand.Rand, cols, size int) Epilogue {
	e := Epilogue{Activation: Activation{
		Stages: Stages(r.IntN(16) * r.IntN(2)), Slope: 0.25, GateShift: 3, GateMax: 6, Scale: 0.5, Shift: 1, Min: -9, Max: 40,
	}}
	if r.IntN(2) == 0 {
		e.Bias = wholeNumbers(r, cols)
	}
	if r.IntN(2) == 0 {
		e.Residual = wholeNumbers(r, size)
	}
	if r.IntN(3) == 0 {
		e.After = addOffset{}
	}
	return e
}

func plainProduct(p *Product) []float32 {
	want := slices.Clone(p.C)
	for i := range p.A.Rows {
		for j := range p.B.Cols {
			var product float32
			for k := range p.A.Cols {
				product += p.A.at(i, k) * p.B.at(k, j)
			}
			for _, at := range p.Batch {
				sum, c := product, at.C+i*p.Stride+j
				if p.Bias != nil {
					sum += p.Bias[j]
				}
				if p.Residual != nil {
					sum += p.Residual[c]
				}
				if want[c] = p.Activation.Apply(sum); p.After != nil {
					want[c] += float32(c)
				}
			}
		}
	}
	return want
}

func eachEngine(t *testing.T, test func(*testing.T, Engine, *rand.Rand)) {
	for _, path := range Paths() {
		for _, threads := range []int{1, 3} {
			t.Run(fmt.Sprint(path, "/", threads), func(t *testing.T) {
				test(t, Engine{Path: path, Pool: newPool(t, PoolConfig{Threads: threads})}, rand.New(rand.NewPCG(1, uint64(threads))))
			})
		}
	}
}

func TestProductsMatchPlainLoops(t *testing.T) {
	eachEngine(t, func(t *testing.T, e Engine, r *rand.Rand) {
		for range 300 {
			m, k, n := randomSize(r, 100), randomSize(r, 1400), randomSize(r, 300)
			p := &Product{A: randomMatrix(r, m, k), B: randomMatrix(r, k, n), Stride: n + r.IntN(2)*5}
			p.Batch = []Offsets{{C: 16}, {C: 16 + m*p.Stride}}[:1+r.IntN(4)/3]
			p.C = slices.Repeat([]float32{guard}, 32+len(p.Batch)*m*p.Stride)
			p.Epilogue = randomEpilogue(r, n, len(p.C))
			if r.IntN(2) == 0 {
				p.Packed = e.Pack(p.B)
			}
			want := plainProduct(p)
			if e.MatMul(p); !slices.Equal(p.C, want) {
				t.Fatalf("%dx%dx%d is wrong (packed: %v)", m, k, n, p.Packed != nil)
			}
		}
	})
}

func TestGatheredRowsMatchAMatrix(t *testing.T) {
	eachEngine(t, func(t *testing.T, e Engine, r *rand.Rand) {
		for range 50 {
			m, k, n := 1+randomSize(r, 50), 1+randomSize(r, 1400), 1+randomSize(r, 100)
			a := Rows{Data: wholeNumbers(r, 200), Count: m, Starts: make([]int32, m), Offsets: make([]int32, k)}
			for _, indices := range [][]int32{a.Starts, a.Offsets} {
				for i := range indices {
					indices[i] = r.Int32N(100)
				}
			}
			p := &Product{A: RowMajor(nil, m, k), B: randomMatrix(r, k, n), C: make([]float32, m*n), Stride: n, Batch: []Offsets{{}}}
			for i := range m * k {
				p.A.Data = append(p.A.Data, a.Data[a.Starts[i/k]+a.Offsets[i%k]])
			}
			e.Path.Multiply(&Worker{}, &Block{A: a, Packed: e.Pack(p.B), C: p.C, Stride: n})
			if !slices.Equal(p.C, plainProduct(p)) {
				t.Fatalf("%dx%dx%d is wrong", m, k, n)
			}
		}
	})
}

func TestNaNSurvivesEveryStage(t *testing.T) {
	eachEngine(t, func(t *testing.T, e Engine, _ *rand.Rand) {
		p := &Product{A: RowMajor([]float32{float32(math.NaN())}, 1, 1), B: RowMajor([]float32{1}, 1, 1), C: make([]float32, 1)}
		p.Activation = Activation{Stages: Leaky | Gate | Affine | Clamp, GateMax: 6, Scale: 1, Max: 6}
		if e.MatMul(p); !math.IsNaN(float64(p.C[0])) {
			t.Errorf("got %v", p.C[0])
		}
	})
}

func TestShortOperandsPanic(t *testing.T) {
	e := Engine{Path: Paths()[0], Pool: newPool(t, PoolConfig{Threads: 1})}
	for name, shorten := range map[string]func(*Product){
		"A":        func(p *Product) { p.A.Data = p.A.Data[1:] },
		"B":        func(p *Product) { p.B.Data = p.B.Data[1:] },
		"C":        func(p *Product) { p.C = p.C[1:] },
		"Bias":     func(p *Product) { p.Bias = p.C[:8] },
		"Residual": func(p *Product) { p.Residual = p.C[1:] },
	} {
		t.Run(name, func(t *testing.T) {
			p := &Product{A: RowMajor(make([]float32, 81), 9, 9), B: RowMajor(make([]float32, 81), 9, 9), C: make([]float32, 81)}
			shorten(p)
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			e.MatMul(p)
		})
	}
}

func BenchmarkMatMul(b *testing.B) {
	path, err := DefaultPath()
	if err != nil {
		b.Fatal(err)
	}
	r := rand.New(rand.NewPCG(1, 1))
	for _, size := range [][3]int{
		{16, 16, 16}, {64, 64, 64}, {128, 128, 128}, {256, 256, 256}, {512, 512, 512}, {1024, 1024, 1024}, {2048, 2048, 2048},
		{1, 4096, 4096}, {4, 768, 3072}, {49, 2048, 512}, {128, 384, 1536}, {3136, 64, 256}, {12544, 16, 96}, {3136, 144, 24},
	} {
		m, k, n := size[0], size[1], size[2]
		p := Product{A: RowMajor(Alloc[float32](m*k), m, k), B: RowMajor(Alloc[float32](k*n), k, n), C: Alloc[float32](m * n)}
		copy(p.A.Data, wholeNumbers(r, m*k))
		copy(p.B.Data, wholeNumbers(r, k*n))
		for _, form := range []string{"plain", "packed"} {
			b.Run(fmt.Sprintf("%dx%dx%d/%s", m, k, n, form), func(b *testing.B) {
				e, p := Engine{Path: path, Pool: newPool(b, PoolConfig{})}, p
				if form == "packed" {
					p.Packed = e.Pack(p.B)
				}
				for b.Loop() {
					e.MatMul(&p)
				}
				b.ReportMetric(2*float64(m*k*n)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		}
	}
}
