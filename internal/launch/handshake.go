package launch

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/wire"
)

// handshakePattern matches go-plugin's line: core version, protocol major,
// network, address, protocol, certificate. It is not anchored at the start,
// since a banner may lack its final newline.
var handshakePattern = regexp.MustCompile(`1\|(\d{1,9})\|(unix|tcp)\|([^|]+)(?:\|([^|]*))?(?:\|([^|]*))?(?:\|.*)?$`)

// checkHandshake takes a match of handshakePattern and returns a line that is
// safe to give to go-plugin. The plugin must listen in dir or on the loopback.
func checkHandshake(match []string, dir string) (string, error) {
	major, _ := strconv.Atoi(match[1]) // nine digits at most
	network, address, protocol, certificate := match[2], match[3], match[4], match[5]
	switch {
	case major != hal.ProtocolMajor:
		return "", wire.MajorMismatch(major)
	case protocol != "grpc":
		return "", fmt.Errorf("it speaks %q, not gRPC", protocol)
	case certificate != "":
		return "", fmt.Errorf("it sent a TLS certificate that was not asked for")
	case !isLocal(network, address, dir):
		return "", fmt.Errorf("it listens on %q, neither in the folder it was given nor on the loopback", address)
	}
	return fmt.Sprintf("1|%d|%s|%s|grpc\n", major, network, address), nil
}

func isLocal(network, address, dir string) bool {
	if network == "unix" {
		return filepath.Dir(address) == dir
	}
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback()
}
