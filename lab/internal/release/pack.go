package release

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const plugin = "kubectl-numa"

// PackPlugin archives dir/<os>_<arch>/kubectl-numa with the licence, and returns the archive's name in dir.
func PackPlugin(dir, version, platform, licence string, at time.Time) (string, error) {
	program := plugin
	if strings.HasPrefix(platform, "windows/") {
		program += ".exe"
	}
	platform = strings.ReplaceAll(platform, "/", "_")
	data, err := tarOf(at, copyStep{filepath.Join(dir, platform, plugin), program}, copyStep{licence, "LICENSE"})
	if err != nil {
		return "", err
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err = compressor.Write(data)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s_%s_%s.tar.gz", plugin, version, platform)
	return name, os.WriteFile(filepath.Join(dir, name), packed.Bytes(), 0o644)
}

// WriteChecksums lists files of dir in dir/checksums.txt, as sha256sum would.
func WriteChecksums(dir string, names []string) error {
	var list bytes.Buffer
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		fmt.Fprintf(&list, "%x  %s\n", sha256.Sum256(data), name)
	}
	return os.WriteFile(filepath.Join(dir, "checksums.txt"), list.Bytes(), 0o644)
}
