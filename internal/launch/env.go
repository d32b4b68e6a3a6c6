package launch

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/gohal/gohal/internal/wire"
)

// inherited lists the host's variables that a plugin sees. The rest may hold secrets.
var inherited = []string{
	"PATH", "HOME", "USER", "LANG", "LC_*", "TZ", "TMPDIR", "XDG_CACHE_HOME",
	"SYSTEMROOT", "TEMP", "TMP", "USERPROFILE", "LOCALAPPDATA",
	"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH",
	"CUDA_*", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_TF32_OVERRIDE", "CONDA_PREFIX",
	"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
	"GODEBUG", "GOTRACEBACK", "GORACE", "GOCOVERDIR", "GOHAL_*",
}

// reserved lists what only the launcher may set, since it steers the handshake.
var reserved = []string{
	"PLUGIN_*", wire.CookieVariable, wire.SelfVariable, wire.LifelineVariable, wire.FilesVariable, wire.PinnedVariable,
}

// environment returns the allowed part of the host's environment, then extra,
// whose entries are KEY=VALUE or a bare KEY to pass on the host's value.
func environment(extra []string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return !keyIn(inherited, entry) })
	for _, entry := range extra {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
		} else if value, ok := os.LookupEnv(entry); ok {
			env = append(env, entry+"="+value)
		}
	}
	return slices.DeleteFunc(env, func(entry string) bool { return keyIn(reserved, entry) })
}

func keyIn(patterns []string, entry string) bool {
	key, _, _ := strings.Cut(entry, "=")
	key = strings.ToUpper(key) // Windows spells it Path
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, key)
		return ok
	})
}
