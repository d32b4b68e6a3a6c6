package hal

import "fmt"

// Version is a version of the protocol between hosts and plugins. Majors must match. Minors
// work together both ways: what one side does not know, it refuses with [ErrUnsupported].
type Version struct{ Major, Minor int }

// The version of the protocol that this package describes.
const (
	ProtocolMajor = 1
	ProtocolMinor = 0
)

// Protocol returns the version of the protocol that this package describes.
func Protocol() Version { return Version{ProtocolMajor, ProtocolMinor} }

// Satisfies returns [ErrVersion], with both versions, unless v has the major of want and at
// least its minor.
func (v Version) Satisfies(want Version) error {
	if v.Major != want.Major || v.Minor < want.Minor {
		return ErrVersion.Errorf("the plugin speaks protocol %v, and the host needs %v or a later %d.x",
			v, want, want.Major)
	}
	return nil
}

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }
