package host

import (
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/gohal/gohal/hal"
)

// Config is what a [Runtime] is opened with. The zero value suits most programs.
type Config struct {
	// PluginDirs are the folders that hold executables named gohal-plugin-NAME. With none, those
	// of GOHAL_PLUGIN_PATH are searched, then that of the running executable, then PATH.
	PluginDirs []string

	// Backends run in this process, with no isolation, and hide plugins of the same name.
	Backends []hal.Backend

	// Options are settings by plugin ("cuda") or by device ("cuda:1"), which wins.
	Options map[string]hal.Options

	// Threads is the "threads" option of every plugin that has one. The default is GOMAXPROCS.
	Threads int

	// Half allows 16-bit arithmetic on float32 tensors, in every plugin with a "half" option.
	Half bool

	// Require narrows, by plugin name, which files may serve. The first that qualifies is used.
	Require map[string]Requirement

	// Env adds to the few variables that plugins inherit: KEY=VALUE, or KEY for this process's value.
	Env []string

	// Transport says how commands and tensors reach plugin processes.
	Transport Transport

	// StartTimeout bounds the start of a plugin, and the listing or opening of its devices. The
	// default is 10 seconds.
	StartTimeout time.Duration

	// HangTimeout is how long a plugin may have work and make no progress before it is replaced.
	// The default is 30 seconds.
	HangTimeout time.Duration

	// SyncEveryOperator makes streams wait for each operator, so that a failure shows at the call
	// that caused it. It is for debugging.
	SyncEveryOperator bool

	// Logger receives restarts and what plugins print. The default discards them.
	Logger *slog.Logger
}

// Transport is a carrier between the host and a plugin process.
type Transport uint8

// The transports.
const (
	SharedMemory Transport = iota // a command ring, where both sides have one; gRPC elsewhere
	GRPC                          // always the portable one, which is slower
)

// Requirement is what a plugin must be. Its zero fields require nothing.
type Requirement struct {
	SHA256      string      // of the executable, in hexadecimal; checked before every start
	Version     string      // exactly this version of the plugin, as in "1.2.0"
	MinVersion  string      // this version or a later one
	MinProtocol hal.Version // the same major and at least this minor
}

const (
	defaultStartTimeout = 10 * time.Second
	defaultHangTimeout  = 30 * time.Second
	closeTimeout        = 2 * time.Second
)

func (c *Config) check() error {
	if c.Threads < 0 || c.StartTimeout < 0 || c.HangTimeout < 0 || c.Transport > GRPC {
		return invalid("the threads and timeouts of a Config must not be negative, and its transport must exist")
	}
	if slices.Contains(c.Backends, nil) {
		return invalid("one of the Config's backends is nil")
	}
	for name, r := range c.Require {
		for _, version := range []string{r.Version, r.MinVersion} {
			if version != "" && !semver.IsValid(canonical(version)) {
				return invalid("%q, required of %s, is not a version such as 1.2.0", version, name)
			}
		}
	}
	return nil
}

// options returns the settings of a device, or of the whole plugin if id is its name.
func (c *Config) options(info hal.BackendInfo, id string) (hal.Options, error) {
	options := hal.Options{}
	for _, o := range info.Options {
		switch {
		case o.Name == hal.OptionThreads && c.Threads > 0:
			options[o.Name] = strconv.Itoa(c.Threads)
		case o.Name == hal.OptionThreads:
			options[o.Name] = strconv.Itoa(max(min(runtime.GOMAXPROCS(0), o.Max), o.Min))
		case o.Name == hal.OptionHalf && c.Half:
			options[o.Name] = "true"
		}
	}
	maps.Copy(options, c.Options[info.Name])
	maps.Copy(options, c.Options[id])
	_, err := info.Resolve(options)
	return options, err
}

func (r Requirement) check(info hal.BackendInfo) error {
	have := canonical(info.Version)
	switch {
	case r.Version != "" && semver.Compare(have, canonical(r.Version)) != 0:
		return hal.ErrVersion.Errorf("%s is version %s, and the host needs %s", info.Name, info.Version, r.Version)
	case r.MinVersion != "" && semver.Compare(have, canonical(r.MinVersion)) < 0:
		return hal.ErrVersion.Errorf("%s is version %s, and the host needs %s or later",
			info.Name, info.Version, r.MinVersion)
	case r.MinProtocol != hal.Version{}:
		return info.Protocol.Satisfies(r.MinProtocol)
	}
	return info.Protocol.Satisfies(hal.Version{Major: hal.ProtocolMajor})
}

func canonical(version string) string { return "v" + strings.TrimPrefix(version, "v") }

func invalid(format string, args ...any) error { return hal.ErrInvalidArgument.Errorf(format, args...) }
