package tensorfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/tensor"
)

const (
	npyMagic     = "\x93NUMPY"
	maxNPYHeader = 64 << 10
)

// typeCodes are NumPy's kind and size. It has no bfloat16.
var typeCodes = map[hal.DType]string{
	hal.Float16: "f2", hal.Float32: "f4", hal.Float64: "f8", hal.Bool: "b1",
	hal.Int8: "i1", hal.Int16: "i2", hal.Int32: "i4", hal.Int64: "i8",
	hal.Uint8: "u1", hal.Uint16: "u2", hal.Uint32: "u4", hal.Uint64: "u8",
}

// The header is a Python dictionary with these three entries, in any order.
var (
	descrEntry = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]*)['"]|\[)`)
	orderEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,L]*)\)`)
	number     = regexp.MustCompile(`\d+`)
)

type npyHeader struct {
	typ                hal.Type
	bigEndian, fortran bool
}

// readNPY reads one array from the size bytes of r.
func readNPY(r io.Reader, size int64) (*hal.Tensor, error) {
	rest := &io.LimitedReader{R: r, N: size}
	header, err := readNPYHeader(rest)
	if err != nil {
		return nil, err
	}
	if need := int64(header.typ.Size()); need != rest.N {
		return nil, invalid("%v needs %d bytes of data, and the file has %d: it is cut off, or holds more than one array",
			header.typ, need, rest.N)
	}
	t := tensor.New(header.typ)
	data := t.Bytes()
	if _, err := io.ReadFull(rest, data); err != nil {
		return nil, invalid("the data is cut off or damaged: %v", err)
	}
	for width, i := t.DType().Size(), 0; header.bigEndian && i < len(data); i += width {
		slices.Reverse(data[i : i+width])
	}
	for i := 0; t.DType() == hal.Bool && i < len(data); i++ {
		data[i] = min(data[i], 1)
	}
	if header.fortran {
		return fromColumnMajor(t), nil
	}
	return t, nil
}

func fromColumnMajor(t *hal.Tensor) *hal.Tensor {
	from, step := tensor.Dense(t.Type()), 1
	for axis, size := range t.Shape() {
		from.Strides[axis] = step
		step *= size
	}
	out := tensor.New(t.Type())
	tensor.Copy(out.Bytes(), tensor.Dense(t.Type()), t.Bytes(), from)
	return out
}

func readNPYHeader(r io.Reader) (npyHeader, error) {
	start := make([]byte, len(npyMagic)+2)
	if _, err := io.ReadFull(r, start); err != nil || !bytes.HasPrefix(start, []byte(npyMagic)) {
		return npyHeader{}, invalid("it is not a NumPy array")
	}
	var length [4]byte
	width := map[byte]int{1: 2, 2: 4, 3: 4}[start[len(npyMagic)]]
	if width == 0 {
		return npyHeader{}, hal.ErrUnsupported.Errorf("version %d of the .npy format is unknown", start[len(npyMagic)])
	}
	_, err := io.ReadFull(r, length[:width])
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxNPYHeader {
		return npyHeader{}, invalid("the header is longer than the limit of %d bytes", maxNPYHeader)
	}
	text := make([]byte, size)
	if err == nil {
		_, err = io.ReadFull(r, text)
	}
	if err != nil {
		return npyHeader{}, invalid("the header is cut off")
	}
	return parseNPYHeader(string(text))
}

func parseNPYHeader(text string) (h npyHeader, _ error) {
	descr, order, shape := descrEntry.FindStringSubmatch(text), orderEntry.FindStringSubmatch(text),
		shapeEntry.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return h, invalid("the header %.100q does not describe an array", text)
	}
	h.bigEndian, h.fortran = descr[1] == ">", order[1] == "True"
	for dtype, code := range typeCodes {
		if code == descr[2] {
			h.typ.DType = dtype
		}
	}
	if h.typ.DType == 0 {
		return h, hal.ErrUnsupported.Errorf("it holds %s, not plain numbers or bools", describeCode(descr[2]))
	}
	for _, digits := range number.FindAllString(shape[1], -1) {
		size, _ := strconv.Atoi(digits) // too many digits give the largest int, which the check refuses
		h.typ.Shape = append(h.typ.Shape, size)
	}
	return h, h.typ.CheckStatic()
}

func describeCode(code string) string {
	if code == "" {
		return "records with fields"
	}
	kind := map[byte]string{
		'O': "pickled Python objects", 'U': "strings", 'S': "strings", 'c': "complex numbers", 'M': "dates", 'm': "durations",
	}[code[0]]
	if kind == "" {
		kind = "elements"
	}
	return fmt.Sprintf("%s (NumPy type %.20q)", kind, code)
}

// writeNPY writes bfloat16, which NumPy lacks, as the float32 numbers of the same values.
func writeNPY(w io.Writer, t *hal.Tensor) (err error) {
	if err := t.Check(); err != nil {
		return err
	}
	if t.DType() == hal.BFloat16 {
		if t, err = Convert(t, hal.Float32); err != nil {
			return err
		}
	}
	var shape strings.Builder
	for _, size := range t.Shape() {
		fmt.Fprintf(&shape, "%d,", size)
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", typeCodes[t.DType()], &shape)
	const prefix, alignment = len(npyMagic) + 4, 64
	text += strings.Repeat(" ", alignment-1-(prefix+len(text))%alignment) + "\n"
	header := append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...)
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err = w.Write(t.Bytes())
	return err
}
