package lower

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal/tensor"
)

// failure is what a lowering panics with.
type failure struct{ err error }

// errUpstream stops a node whose operands could not be made. The cause is already recorded.
var errUpstream = errors.New("an earlier node failed")

func invalid(format string, args ...any) failure {
	return failure{tensor.ErrInvalidArgument.Errorf(format, args...)}
}

func unsupported(format string, args ...any) failure {
	return failure{tensor.ErrUnsupported.Errorf(format, args...)}
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// try returns the failure of f. Any other panic is a bug here, which must not end the program.
func try(f func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.err
		default:
			err = tensor.ErrInternal.Errorf("%v", cause)
		}
	}()
	f()
	return nil
}

// place is where in a model a problem lies: an operator or the word "input", and a name.
type place struct{ what, name string }

type problem struct {
	place
	code   tensor.Code
	reason string
}

type problems []problem

// Bounds on the text of an error.
const (
	maxGroupsShown  = 40
	maxNamesShown   = 3
	maxNameLength   = 120
	maxReasonLength = 400
)

// err lists the problems, with those that have one cause on one line, or returns nil.
func (all problems) err() error {
	if len(all) == 0 {
		return nil
	}
	var causes []problem
	names, seen, code := map[problem][]string{}, map[problem]bool{}, all[0].code
	for _, p := range all {
		cause := problem{place{what: p.what}, p.code, p.reason}
		if names[cause] == nil {
			causes = append(causes, cause)
		}
		if !seen[p] {
			seen[p], names[cause] = true, append(names[cause], p.name)
		}
		code = max(code, p.code) // a bug here counts before what is unsupported, and that before the invalid
	}
	var lines []string
	for _, cause := range causes[:min(len(causes), maxGroupsShown)] {
		lines = append(lines, fmt.Sprintf("%s %s: %s", cause.what, someOf(names[cause]), cause.reason))
	}
	if hidden := len(causes) - len(lines); hidden > 0 {
		lines = append(lines, fmt.Sprintf("and %d more causes", hidden))
	}
	if len(lines) == 1 {
		return code.Errorf("%s", lines[0])
	}
	return code.Errorf("%d parts of the model cannot run:\n  %s", len(seen), strings.Join(lines, "\n  "))
}

func someOf(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), maxNamesShown)] {
		shown = append(shown, quote(name))
	}
	text := strings.Join(shown, ", ")
	if hidden := len(names) - len(shown); hidden > 0 {
		text += fmt.Sprintf(" and %d more", hidden)
	}
	return text
}

// quote makes a name from a model safe to print.
func quote(name string) string {
	if len(name) > maxNameLength {
		return strconv.Quote(name[:maxNameLength]) + "..."
	}
	return strconv.Quote(name)
}

// quoteIfOdd leaves an operator's name bare if it looks like one.
func quoteIfOdd(name string) string {
	odd := func(c byte) bool { return c <= ' ' || c > 'z' || c == '"' }
	if len(name) > maxNameLength || slices.ContainsFunc([]byte(name), odd) {
		return quote(name)
	}
	return cmp.Or(name, `""`)
}
