package conformance

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/hal/op"
	"github.com/gohal/gohal/hal/tensor"
)

// Status is how a case ended.
type Status string

// The ways in which a case ends.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Unsupported  Status = "unsupported" // the device declined what the case needs
	KnownFailure Status = "known"       // it failed, as [Config.Known] says
)

// Case is the result of one case.
type Case struct {
	Name    string  `json:"name"`
	Status  Status  `json:"status"`
	Detail  string  `json:"detail,omitempty"` // what was wrong, or why the device declined
	Rerun   string  `json:"rerun,omitempty"`  // for a failure, the command that runs it alone
	Seconds float64 `json:"seconds"`

	kind  *op.Kind // of an operator's case
	dtype hal.DType
}

func (c Case) String() string {
	text := fmt.Sprintf("%s %s", strings.ToUpper(string(c.Status)), c.Name)
	if c.Detail != "" {
		text += "\n    " + strings.ReplaceAll(c.Detail, "\n", "\n    ")
	}
	if c.Rerun != "" {
		text += "\n    rerun: " + c.Rerun
	}
	return text
}

// Report is the result of a run. Package encoding/json gives its JSON form.
type Report struct {
	Backend   string `json:"backend"`
	Version   string `json:"version"`
	Device    string `json:"device"`
	Transport string `json:"transport,omitempty"`
	Seed      uint64 `json:"seed"`

	Passed      int     `json:"passed"`
	Failed      int     `json:"failed"`
	Unsupported int     `json:"unsupported"`
	Known       int     `json:"known"`
	Seconds     float64 `json:"seconds"`
	Cases       []Case  `json:"cases"`
}

func (r *Report) add(c Case) {
	r.Cases = append(r.Cases, c)
	r.Seconds += c.Seconds
	switch c.Status {
	case Passed:
		r.Passed++
	case Failed:
		r.Failed++
	case Unsupported:
		r.Unsupported++
	case KnownFailure:
		r.Known++
	}
}

// Err returns nil if the backend conforms, and else an error that names the first failure.
func (r *Report) Err() error {
	first := slices.IndexFunc(r.Cases, func(c Case) bool { return c.Status == Failed })
	if first < 0 {
		return nil
	}
	return fmt.Errorf("%d of %d conformance cases failed, the first being %s", r.Failed, len(r.Cases), r.Cases[first].Name)
}

// Summary returns one line with the counts.
func (r *Report) Summary() string {
	known := ""
	if r.Known > 0 {
		known = fmt.Sprintf(", %d known to fail", r.Known)
	}
	device := r.Device
	if r.Transport != "" {
		device += " over " + r.Transport
	}
	return fmt.Sprintf("%s %s on %s: %d passed, %d failed, %d unsupported%s in %.1f s (seed %d)",
		r.Backend, r.Version, device, r.Passed, r.Failed, r.Unsupported, known, r.Seconds, r.Seed)
}

// WriteText writes each failure, and then the summary.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	for _, c := range r.Cases {
		if c.Status == Failed {
			fmt.Fprintln(&text, c)
		}
	}
	_, err := fmt.Fprintln(w, text.String()+r.Summary())
	return err
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML. Unsupported cases and known failures are skipped.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{
		Name: r.Backend, Tests: len(r.Cases), Failures: r.Failed, Skipped: r.Unsupported + r.Known,
		Time: fmt.Sprintf("%.3f", r.Seconds),
	}
	for _, c := range r.Cases {
		group, _, _ := strings.Cut(c.Name, "/")
		entry := junitCase{Class: r.Backend + "." + group, Name: c.Name, Time: fmt.Sprintf("%.3f", c.Seconds)}
		switch c.Status {
		case Failed:
			entry.Failure = &junitNote{Message: c.Detail, Text: c.String()}
		case Unsupported, KnownFailure:
			entry.Skipped = &junitNote{Message: c.Detail}
		}
		suite.Cases = append(suite.Cases, entry)
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

// WriteSupport writes a Markdown table with a row for each operator and a column for each report:
// the types on which the operator passed a case and failed none.
func WriteSupport(w io.Writer, reports ...*Report) error {
	header := []string{"operator", "defined for"}
	var columns []map[*op.Kind]tensor.DTypeSet
	for _, r := range reports {
		header, columns = append(header, r.Backend), append(columns, r.support())
	}
	rows := []string{strings.Join(header, " | "), strings.Join(slices.Repeat([]string{"---"}, len(header)), " | ")}
	for _, k := range slices.SortedFunc(slices.Values(kernelKinds()), byName) {
		row := []string{k.Name, describeTypes(k.DTypes)}
		if k.Composite() {
			row[0] += " (composite)"
		}
		for _, column := range columns {
			cell := describeTypes(column[k])
			if column[k] == k.DTypes {
				cell = "yes"
			}
			row = append(row, cell)
		}
		rows = append(rows, strings.Join(row, " | "))
	}
	_, err := fmt.Fprintf(w, "| %s |\n", strings.Join(rows, " |\n| "))
	return err
}

func byName(a, b *op.Kind) int { return strings.Compare(a.Name, b.Name) }

func (r *Report) support() map[*op.Kind]tensor.DTypeSet {
	passed := map[*op.Kind]tensor.DTypeSet{}
	for _, c := range r.Cases {
		if c.Status == Passed {
			passed[c.kind] |= tensor.SetOf(c.dtype)
		}
	}
	for _, c := range r.Cases {
		if c.Status == Failed || c.Status == KnownFailure {
			passed[c.kind] &^= tensor.SetOf(c.dtype)
		}
	}
	return passed
}

func describeTypes(set tensor.DTypeSet) string {
	if set == 0 {
		return "no"
	}
	var names []string
	for _, family := range []struct {
		name string
		set  tensor.DTypeSet
	}{
		{"all types", tensor.All}, {"floats", tensor.Floats}, {"integers", tensor.Integers},
		{"signed integers", tensor.Signed}, {"unsigned integers", tensor.Unsigned},
	} {
		if set&family.set == family.set {
			names, set = append(names, family.name), set&^family.set
		}
	}
	if set != 0 {
		names = append(names, set.String())
	}
	return strings.Join(names, ", ")
}
