package launch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/wire"
)

// The test binary is the plugin too. This variable says how that behaves.
const modeVariable = "GOHAL_TEST_MODE"

// modes run before the plugin serves.
var modes = map[string]func(){
	"banner": func() {
		fmt.Println("Acme SDK | all rights | reserved | 2027 | v1")
		fmt.Println(strings.Repeat("x", 1<<20))
		fmt.Print("no newline")
	},
	"bad logs": func() {
		fmt.Fprintln(os.Stderr, `{"@message":1}`, "\n", `{"@message":"m","@level":[],"@timestamp":7}`, "\nnull\n\x1b[2J\xff")
		fmt.Fprintln(os.Stderr, strings.Repeat("x", 1<<20))
		fmt.Fprintln(os.Stderr, `{"@level":"warn","@message":"too hot","celsius":99}`)
	},
	"dies": func() { fmt.Fprintln(os.Stderr, "libacme.so: not found"); os.Exit(127) },
	"panics": func() {
		os.Stderr.WriteString("panic: the cause\n" + strings.Repeat("a stack frame\n", 5000))
		os.Exit(2)
	},
	"hangs":       func() { fmt.Fprintln(os.Stderr, "probing"); time.Sleep(time.Hour) },
	"certificate": func() { say("1|1|unix|%s/s|grpc|" + strings.Repeat("A", 100)) },
	"netrpc":      func() { say("1|1|unix|%s/s") },
	"elsewhere":   func() { say("1|1|unix|%s/../s|grpc|") },
	"no listener": func() { say("1|1|unix|%s/s|grpc|") },
	"forgets": func() {
		_, err := Start(context.Background(), Config{Name: "test", Self: true})
		fmt.Fprintln(os.Stderr, "the copy got:", err)
		os.Exit(1)
	},
}

func say(handshake string) {
	fmt.Printf(handshake+"\n", os.Getenv("PLUGIN_UNIX_SOCKET_DIR"))
	time.Sleep(time.Hour)
}

// probe is a backend that tells the test about its process.
type probe struct{ hal.Backend }

func (probe) Info() hal.BackendInfo {
	info := hal.BackendInfo{Name: "test", Version: filepath.Base(os.Args[0])}
	if os.Getenv(modeVariable) == "major 2" {
		info.Protocol.Major = 2
	}
	return info
}

func (probe) Devices(_ context.Context, options hal.Options) ([]hal.DeviceInfo, error) {
	if text := options["last words"]; text != "" {
		fmt.Println("out:", text)
		fmt.Fprintln(os.Stderr, "err:", text)
		os.Exit(9)
	}
	return []hal.DeviceInfo{{Name: os.Getenv(options["getenv"])}}, nil
}

func TestMain(m *testing.M) {
	wire.StartedAs("test")
	if mode := modes[os.Getenv(modeVariable)]; mode != nil {
		mode()
	}
	if os.Getenv(wire.CookieVariable) != "" {
		wire.Serve(probe{})
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	goleak.VerifyTestMain(m)
}

func inMode(mode string) Config {
	return Config{Name: "test", Self: true, Env: []string{modeVariable + "=" + mode}, StartTimeout: time.Minute}
}

func start(t *testing.T, config Config) *Plugin {
	t.Helper()
	p, err := Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, p.Close(context.Background())) })
	check(t, p.Ping(t.Context()))
	return p
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never: %s", what)
		}
	}
}

func TestBannersBeforeTheHandshakeAreSkipped(t *testing.T) { start(t, inMode("banner")) }

type syncBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func TestLogsAreForwardedAndBadOnesDoNoHarm(t *testing.T) {
	var log syncBuffer
	config := inMode("bad logs")
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	p := start(t, config)
	check(t, p.Close(t.Context()))
	if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, `level=WARN msg="too hot" plugin=test celsius=99`) {
		t.Errorf("the log is %q", text)
	}
	if text := p.Err().Error(); len(text) > 2*tailBytes || strings.Contains(text, "\x1b") {
		t.Errorf("the tail is %q", text)
	}
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	dir := shortTempDir(t)
	for mode, want := range map[string][]string{
		"dies":        {"exit status 127", "libacme.so: not found"},
		"panics":      {"panic: the cause", "a stack frame"},
		"certificate": {"certificate"},
		"netrpc":      {"not gRPC"},
		"elsewhere":   {"neither in the folder"},
		"no listener": {"connection"},
		"forgets":     {"the copy got", "does not serve as that plugin"},
	} {
		_, err := Start(t.Context(), inMode(mode))
		wantError(t, err, hal.ErrDeviceLost, want...)
	}
	wantEmpty(t, dir)
}

func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "t")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Setenv("TMPDIR", dir)
	return dir
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("left behind: %v, %v", entries, err)
	}
}

func TestAHangAtStartEndsWithTheContextOrTheTimeout(t *testing.T) {
	config := inMode("hangs")
	ctx, cancel := context.WithCancel(t.Context())
	config.Logger = slog.New(slog.NewTextHandler(writerFunc(cancel), &slog.HandlerOptions{Level: slog.LevelDebug}))
	_, err := Start(ctx, config)
	wantError(t, err, context.Canceled, "probing")

	config.StartTimeout = 50 * time.Millisecond
	_, err = Start(t.Context(), config)
	wantError(t, err, hal.ErrDeviceLost, "no handshake came within 50ms")
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestAnotherMajorIsRefusedWithBothVersions(t *testing.T) {
	_, err := Start(t.Context(), inMode("major 2"))
	wantError(t, err, hal.ErrVersion, "2.x", hal.Protocol().String())
}

func TestAFileThatIsNoProgramIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), FilePrefix+"notes")
	for _, mode := range []os.FileMode{0, 0o644, 0o755} {
		if mode != 0 {
			check(t, errors.Join(os.WriteFile(path, []byte("notes"), mode), os.Chmod(path, mode)))
		}
		_, err := Start(t.Context(), Config{Path: path})
		wantError(t, err, hal.ErrInvalidArgument, path)
	}
}

func TestAProgramThatNeverOfferedToServeIsNotRunAgain(t *testing.T) {
	_, err := Start(t.Context(), Config{Name: "other", Self: true})
	wantError(t, err, hal.ErrInvalidArgument, "first in main")
}

func TestOutputAfterTheHandshakeReachesTheTail(t *testing.T) {
	_, err := start(t, inMode("")).Backend().Devices(t.Context(), hal.Options{"last words": "goodbye"})
	wantError(t, err, hal.ErrDeviceLost, "exit status 9", "out: goodbye", "err: goodbye")
}

func TestOnlyAllowedVariablesAreInherited(t *testing.T) {
	for key, value := range map[string]string{
		"SECRET": "s", "NAMED": "n", "CUDA_VISIBLE_DEVICES": "1", "GOHAL_SET": "host", "PLUGIN_CLIENT_CERT": "c",
	} {
		t.Setenv(key, value)
	}
	config := inMode("")
	config.Env = []string{"NAMED", "GOHAL_SET=config", "PLUGIN_CLIENT_CERT"}
	p := start(t, config)
	for key, want := range map[string]string{
		"SECRET": "", "NAMED": "n", "CUDA_VISIBLE_DEVICES": "1", "GOHAL_SET": "config", "PLUGIN_CLIENT_CERT": "", wire.SelfVariable: "",
	} {
		if got, err := p.Backend().Devices(t.Context(), hal.Options{"getenv": key}); err != nil || got[0].Name != want {
			t.Errorf("%s is %v, %v; want %q", key, got, err, want)
		}
	}
}

func TestAnyTempDirWorksAndIsEmptyWhileThePluginRuns(t *testing.T) {
	short := shortTempDir(t)
	start(t, inMode(""))
	wantEmpty(t, short)
	long := filepath.Join(short, strings.Repeat("d", 120))
	check(t, os.Mkdir(long, 0o700))
	for _, dir := range []string{long, filepath.Join(short, "missing")} {
		t.Setenv("TMPDIR", dir)
		start(t, inMode(""))
	}
	wantEmpty(t, long)
}

func TestOnlyOldSocketFoldersAreSwept(t *testing.T) {
	base, old := t.TempDir(), time.Now().Add(-2*staleAfter)
	for name, when := range map[string]time.Time{socketDirPrefix + "1": old, socketDirPrefix + "2": time.Now(), "other": old} {
		check(t, errors.Join(os.Mkdir(filepath.Join(base, name), 0o700), os.Chtimes(filepath.Join(base, name), when, when)))
	}
	sweep(base)
	if left, _ := os.ReadDir(base); len(left) != 2 || left[0].Name() != socketDirPrefix+"2" {
		t.Errorf("left: %v", left)
	}
}

func TestMessagesMayPassFourMegabytes(t *testing.T) {
	_, err := start(t, inMode("")).Backend().Devices(t.Context(), hal.Options{"large": strings.Repeat("x", 5<<20)})
	check(t, err)
}

func TestThePinIsCheckedAtEveryStart(t *testing.T) {
	path, err := os.Executable()
	check(t, err)
	contents, err := os.ReadFile(path)
	check(t, err)
	sum := fmt.Sprintf("%X", sha256.Sum256(contents))
	for range 2 {
		start(t, Config{Path: path, SHA256: sum, StartTimeout: time.Minute})
	}
	_, err = Start(t.Context(), Config{Path: path, SHA256: strings.Repeat("0", 64)})
	wantError(t, err, hal.ErrInvalidArgument, strings.ToLower(sum), "0000")
}

func TestThePluginOutlivesTheThreadAndContextThatStartedIt(t *testing.T) {
	started := make(chan *Plugin)
	go func() {
		runtime.LockOSThread() // so that the thread ends with the goroutine
		ctx, cancel := context.WithCancel(t.Context())
		p, _ := Start(ctx, inMode(""))
		cancel()
		started <- p
	}()
	p := <-started
	time.Sleep(50 * time.Millisecond)
	check(t, errors.Join(p.Ping(t.Context()), p.Close(t.Context()), p.Close(t.Context())))
	wantError(t, p.Ping(t.Context()), hal.ErrDeviceLost, "closed")
}

func FuzzOutput(f *testing.F) {
	f.Add([]byte("banner\n1|1|unix|/dir/plugin1|grpc|\n"))
	f.Add([]byte("1|1|tcp|127.0.0.1:10000|grpc||true\r\n"))
	f.Add([]byte(`{"@level":"error","@message":"m","key":{"a":[1]}}` + "\npanic: x\n"))
	f.Fuzz(func(t *testing.T, printed []byte) {
		log := slog.New(slog.NewTextHandler(writerFunc(func() {}), &slog.HandlerOptions{Level: slog.LevelDebug}))
		p := &process{output: &output{log: log}, handshake: make(chan []string, 1)}
		w := &lineWriter{line: p.stdoutLines()}
		_, _ = w.Write(printed)
		w.flush()
		if tail := p.output.tail(); len(tail) > 2*tailBytes || strings.ContainsAny(tail, "\x1b\r\x00") {
			t.Fatalf("the tail is %q", tail)
		}
		if len(p.handshake) > 0 {
			if line, err := checkHandshake(<-p.handshake, "/dir"); err == nil && strings.Count(line, "|") != 4 {
				t.Fatalf("go-plugin would get %q", line)
			}
		}
	})
}
