package profile

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

//go:embed builtin/*.json
var builtin embed.FS

// Names lists the built-in profiles.
func Names() (names []string) {
	entries, _ := builtin.ReadDir("builtin") // it is embedded
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".json"))
	}
	return names
}

// Load returns the built-in profile of that name, or else reads the file at that path.
func Load(source string) (*Profile, error) {
	data, err := read(source)
	if err != nil {
		return nil, err
	}
	p, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return p, nil
}

func read(source string) ([]byte, error) {
	if slices.Contains(Names(), source) {
		return builtin.ReadFile("builtin/" + source + ".json")
	}
	switch info, err := os.Stat(source); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%q is neither a file nor one of %s", source, strings.Join(Names(), ", "))
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is not a plain file of at most 1 MiB", source)
	}
	return os.ReadFile(source)
}

func parse(data []byte) (*Profile, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	p, err := startingPoint(data)
	if err != nil {
		return nil, err
	}
	if err := decode(data, p); err != nil {
		return nil, err
	}
	return p, p.check()
}

// startingPoint checks the format and the field names, and returns what the fields are laid over.
func startingPoint(data []byte) (*Profile, error) {
	var header struct {
		Format int    `json:"format"`
		Base   string `json:"base"`
	}
	var given map[string]json.RawMessage
	if err := decode(data, &header); err != nil {
		return nil, err
	}
	if header.Format != Format {
		return nil, fmt.Errorf(`it must say "format": %d, which this simulator reads, and has %d`, Format, header.Format)
	}
	if err := decode(data, &given); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(fields(), name) {
			return nil, fmt.Errorf("unknown field %q; the fields are: %s", name, strings.Join(fields(), ", "))
		}
	}
	switch {
	case header.Base == "":
		return &Profile{}, nil
	case !slices.Contains(Names(), header.Base):
		return nil, fmt.Errorf("base is %q, and must be one of %s", header.Base, strings.Join(Names(), ", "))
	}
	return Load(header.Base)
}

// decode is json.Unmarshal, with errors in the file's terms.
func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	line := func(offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not JSON: %w", line(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return fmt.Errorf("it is a JSON %s, and must be an object", wrong.Value)
		}
		return fmt.Errorf("line %d: %s takes %v, not %s", line(wrong.Offset), wrong.Field, wrong.Type, wrong.Value)
	}
	return err
}
