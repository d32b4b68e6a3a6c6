// Package pb decodes the parts of an ONNX file that the importer reads. It works on the wire
// format directly, so weights stay in the file's bytes and nothing registers onnx.proto, which
// would panic a program that also imports another ONNX library. It knows no operator.
package pb

// Model is a ModelProto.
type Model struct {
	Opsets    Opsets
	Graph     *Graph
	Functions []*Function
}

// Opsets maps a domain to its version. The default domain is "".
type Opsets map[string]int

// Graph is a GraphProto.
type Graph struct {
	Nodes           []*Node
	Initializers    []*Tensor
	Inputs, Outputs []*ValueInfo
}

// Function is a FunctionProto.
type Function struct {
	ID              OperatorID
	Inputs, Outputs []string
	Attributes      []string     // those without a default
	Defaults        []*Attribute // the others
	Nodes           []*Node
	Opsets          Opsets
}

// OperatorID names an operator or a function.
type OperatorID struct{ Domain, Name, Overload string }

// Node is a NodeProto. An empty name among Inputs or Outputs leaves an optional one out.
type Node struct {
	Name            string
	Op              OperatorID
	Inputs, Outputs []string
	Attributes      []*Attribute
}

// AttributeType says which field of an [Attribute] holds its value.
type AttributeType int

// The types of attribute that have a field.
const (
	AttrFloat        AttributeType = 1
	AttrInt          AttributeType = 2
	AttrString       AttributeType = 3
	AttrTensor       AttributeType = 4
	AttrGraph        AttributeType = 5
	AttrFloats       AttributeType = 6
	AttrInts         AttributeType = 7
	AttrStrings      AttributeType = 8
	AttrSparseTensor AttributeType = 11
)

// Attribute is an AttributeProto.
type Attribute struct {
	Name    string
	Ref     string // in a function: the caller's attribute that gives the value
	Type    AttributeType
	Float   float32
	Int     int64
	String  string
	Tensor  *Tensor
	Graph   *Graph
	Floats  []float32
	Ints    []int64
	Strings []string
}

// ValueInfo is a ValueInfoProto.
type ValueInfo struct {
	Name     string
	Kind     string // "tensor", "sequence" and so on, or empty if no type is given
	DataType DataType
	Ranked   bool
	Dims     []Dim
}

// Dim is the size of an axis, or -1 and perhaps a name.
type Dim struct {
	Size int64
	Name string
}

// Tensor is a TensorProto or, with Indices, a SparseTensorProto.
type Tensor struct {
	Name     string
	DataType DataType
	Dims     []int64
	Raw      []byte  // little-endian elements: raw_data, float_data or double_data
	Ints     []int64 // int32_data, int64_data or uint64_data
	External *External

	Values, Indices *Tensor
}

// External says where a tensor's bytes are. Length is -1 if it is not given.
type External struct {
	Location       string
	Offset, Length int64
}
