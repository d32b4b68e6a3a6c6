package printable

import (
	"strings"
	"testing"
)

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	got := Line("é\x1b[2J\n\u202e\xff")
	if want := `é\x1b[2J\n\u202e`; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
