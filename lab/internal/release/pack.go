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
	built := filepath.Join(dir, strings.ReplaceAll(platform, "/", "_"), plugin)
	data, err := tarOf(at, copyStep{built, programName(platform)}, copyStep{licence, "LICENSE"})
	if err != nil {
		return "", err
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err = compressor.Write(data)
	if err := errors.Join(err, compressor.Close()); err != nil {
		return "", err
	}
	name := archiveName(version, platform)
	return name, os.WriteFile(filepath.Join(dir, name), packed.Bytes(), 0o644)
}

func programName(platform string) string {
	if strings.HasPrefix(platform, "windows/") {
		return plugin + ".exe"
	}
	return plugin
}

func archiveName(version, platform string) string {
	return fmt.Sprintf("%s_%s_%s.tar.gz", plugin, version, strings.ReplaceAll(platform, "/", "_"))
}

func checksum(path string) (string, error) {
	data, err := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}

// WriteChecksums lists files of dir in dir/checksums.txt, as sha256sum would.
func WriteChecksums(dir string, names []string) error {
	var list bytes.Buffer
	for _, name := range names {
		sum, err := checksum(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		fmt.Fprintf(&list, "%s  %s\n", sum, name)
	}
	return os.WriteFile(filepath.Join(dir, "checksums.txt"), list.Bytes(), 0o644)
}
