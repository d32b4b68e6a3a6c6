//go:build linux && amd64

package nvrtc

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// CompileCached is Compile with the results kept in a folder, or nowhere if that is "". The cache
// only saves time, so an entry that is damaged or cannot be written is no error.
func (c *Compiler) CompileCached(job Job, folder string) ([]byte, error) {
	return cached(folder, c.key(job), func() ([]byte, error) { return c.Compile(job) })
}

// key names all that an image depends on.
func (c *Compiler) key(job Job) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q", c.version, job.options(), job.Source, job.Headers) // maps print in order
	return fmt.Sprintf("%s-%s-%x", job.Name, job.Target, hash.Sum(nil)[:16])
}

// cached stores an image after its checksum, because the driver trusts the sizes inside one.
func cached(folder, key string, compile func() ([]byte, error)) ([]byte, error) {
	if folder == "" {
		return compile()
	}
	path := filepath.Join(folder, key)
	if entry, _ := os.ReadFile(path); len(entry) > sha256.Size {
		if sum := sha256.Sum256(entry[sha256.Size:]); bytes.HasPrefix(entry, sum[:]) {
			return entry[sha256.Size:], nil
		}
	}
	image, err := compile()
	if err == nil {
		sum := sha256.Sum256(image)
		_ = writeAtomically(path, append(sum[:], image...))
	}
	return image, err
}

func writeAtomically(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
