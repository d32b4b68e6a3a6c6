package onnx_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gohal/gohal/hal/graph"
	"github.com/gohal/gohal/hal/tensor"
	"github.com/gohal/gohal/host/onnx"
	"github.com/gohal/gohal/host/onnx/internal/onnxtest"
	"github.com/gohal/gohal/host/onnx/internal/pb"
)

func expectError(t *testing.T, err error, code tensor.Code, phrases ...string) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got %v, want %v", err, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q is missing from: %v", phrase, err)
		}
	}
}

func parseError(m *pb.Model) error {
	_, err := onnx.Parse(onnxtest.Encode(m))
	return err
}

func TestRefusalsNameTheirCause(t *testing.T) {
	const unsupported, invalid = tensor.ErrUnsupported, tensor.ErrInvalidArgument
	for _, c := range []struct {
		nodes  string
		code   tensor.Code
		phrase string
	}{
		{`y = Frobnicate x`, unsupported, `Frobnicate "y"`},
		{`y = com.microsoft.Gelu x`, unsupported, `com.microsoft.Gelu "y"`},
		{`y = Relu x slope=2`, unsupported, `attribute "slope"`},
		{`y = Add x x axis=0`, unsupported, `"axis"`},
		{`y = Gelu x approximate=fast`, unsupported, `approximate "fast"`},
		{`y = Cast x to=17`, unsupported, "float8e4m3fn"},
		{`y = Cast x to=22`, unsupported, "int4"},
		{`y = Cast x to=8`, unsupported, "string"},
		{`y = RandomNormalLike x`, unsupported, "random"},
		{`const on bool[] 1; y = Dropout x _ on`, unsupported, "training mode"},
		{`y = SequenceConstruct x`, unsupported, "SequenceConstruct"},
		{`y = SplitToSequence x`, unsupported, "sequences"},
		{`s = SplitToSequence x; y = Neg s`, unsupported, "sequences"},
		{`input s float32[1,5000,1]; y = DFT s`, unsupported, "4096 points"},
		{`y = Add x`, invalid, "an input is missing"},
		{`y = Add x z`, invalid, `gives "z"`},
		{`y = Neg z; z = Neg y`, invalid, `gives "y"`},
		{`y, z = Neg x`, invalid, "no output 1"},
		{`y = LeakyRelu x alpha=big`, invalid, `"alpha" has the wrong type`},
		{`y = Concat x x`, invalid, `"axis" is missing`},
		{`y = MatMul x x`, invalid, "[2,3] and [2,3]"},
		{`const s int64[2] 1 2; y, z = Split x s`, invalid, "do not make up axis 0"},
		{`const s int64[33]; y = Reshape x s`, invalid, "more axes than the limit"},
		{`y = Einsum x equation=ij->k`, invalid, "no operand has"},
		{`const s int64[2] 1e9 1e9; y = ConstantOfShape s`, invalid, "1 TiB"},
		{`input z float32[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]; y = Neg z`, invalid, "limit of 16"},
	} {
		t.Run(c.nodes, func(t *testing.T) {
			m := onnxtest.Model(21, "input x float32[2,3];"+c.nodes+"; output y")
			expectError(t, parseError(m), c.code, c.phrase)
		})
	}
	expectError(t, parseError(onnxtest.Model(27, "input x float32[]; output x")), unsupported, "opset 27")
}

func TestEveryUnsupportedNodeIsListedAtOnce(t *testing.T) {
	m := onnxtest.Model(18, `input x float32[2]; input list float32[2]
		a = First x; b = Neg a; c = Second b; d = Relu c odd=1; e = If d then_branch=#0 else_branch=#0
		f = acme.Wrapped e; g = First f; h = Cast g to=8; output h`, body(`i = InBody x; output i`))
	m.Functions = []*pb.Function{function("Wrapped", `input p; q = InFunction p; output q`)}
	m.Graph.Inputs[1].Kind = "sequence"
	err := parseError(m)
	expectError(t, err, tensor.ErrUnsupported,
		`First "a", "g"`, `Second "c"`, `"odd"`, "InBody", "InFunction", `input "list": sequence`)
	if strings.Contains(err.Error(), "Neg") {
		t.Errorf("a node that is fine is listed: %v", err)
	}
}

func TestMessagesAreBoundedAndQuoteNames(t *testing.T) {
	m := onnxtest.Model(18, `input x float32[]; output x`)
	for i := range 5000 {
		name := "\x1b[2J\n" + strings.Repeat("n", 1000) + fmt.Sprint(i)
		id := pb.OperatorID{Name: fmt.Sprint("\x1bOp", i%500)}
		m.Graph.Nodes = append(m.Graph.Nodes, &pb.Node{Name: name, Op: id})
	}
	err := parseError(m)
	expectError(t, err, tensor.ErrUnsupported, "5000 parts", "and 7 more", "460 more causes", `\x1b[2J\n`)
	if text := err.Error(); len(text) > 32<<10 || strings.Contains(text, "\x1b") {
		t.Errorf("the message has %d bytes, or an escape", len(text))
	}
}

func TestLimits(t *testing.T) {
	t.Run("nesting", func(t *testing.T) {
		g := body(`output x`)
		for range graph.MaxDepth + 1 {
			g = body(`y = If x then_branch=#0; output y`, g)
		}
		m := &pb.Model{Opsets: pb.Opsets{"": 18}, Graph: g}
		expectError(t, parseError(m), tensor.ErrInvalidArgument, "nest deeper")
	})
	calling := func(functions ...*pb.Function) *pb.Model {
		m := onnxtest.Model(18, `input x float32[]; y = acme.F0 x; output y`)
		m.Functions = functions
		return m
	}
	t.Run("recursion", func(t *testing.T) {
		m := calling(function("F0", `input x; y = acme.F0 x; z = acme.F0 y; output z`))
		expectError(t, parseError(m), tensor.ErrInvalidArgument, "deeper than the limit")
	})
	t.Run("expansion", func(t *testing.T) {
		functions := []*pb.Function{function("F40", `input x; output x`)}
		for i := range 40 {
			text := fmt.Sprintf(`input x; y = acme.F%[1]d x; z = acme.F%[1]d y; output z`, i+1)
			functions = append(functions, function(fmt.Sprint("F", i), text))
		}
		expectError(t, parseError(calling(functions...)), tensor.ErrInvalidArgument, "expanded")
	})
	t.Run("a huge constant is left to the device", func(t *testing.T) {
		g := mustParse(t, onnxtest.Model(18, `const s int64[1] 1e11; x = ConstantOfShape s; y = Neg x; output y`))
		if len(g.Constants()) != 0 {
			t.Errorf("the graph holds %v", g.Constants())
		}
	})
	t.Run("a huge window on a small constant", func(t *testing.T) {
		const window = `kernel_shape=[4000000,4000000] pads=[3999999,3999999,0,0]`
		mustParse(t, onnxtest.Model(18, `const x float32[1,1,1,1]; y = MaxPool x `+window+`
			z = AveragePool x `+window+`; output y z`))
	})
	t.Run("a shape that the data does not fill", func(t *testing.T) {
		m := onnxtest.Model(18, `const w float32[1]; output w`)
		m.Graph.Initializers[0].Dims = []int64{1 << 37}
		expectError(t, parseError(m), tensor.ErrInvalidArgument, `tensor "w"`, "but has 1")
	})
}
