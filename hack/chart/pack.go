package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

// stamp is what makes the checked-in chart that of one release.
type stamp struct {
	version, image string
	time           int64
}

var stampedLine = regexp.MustCompile(`(?m)^ *(version|appVersion|nearside\.dev/image): .*$`)

func (s stamp) on(metadata []byte) []byte {
	values := map[string]string{"version": strings.TrimPrefix(s.version, "v"), "appVersion": s.version, "nearside.dev/image": s.image}
	return stampedLine.ReplaceAllFunc(metadata, func(line []byte) []byte {
		key, _, _ := strings.Cut(string(line), ":")
		return fmt.Appendf(nil, "%s: %q", key, values[strings.TrimSpace(key)])
	})
}

// pack writes the archive that `helm package` would. It needs no Helm, and keeps nothing of the machine that made it.
func pack(dir, archive string, s stamp) error {
	if _, err := version.ParseSemantic(s.version); err != nil || s.image == "" {
		return fmt.Errorf("a chart needs an image and a version such as v1.2.3, and got %q and %q", s.image, s.version)
	}
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	files := tar.NewWriter(zipped)
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		if path == "Chart.yaml" {
			content = s.on(content)
		}
		header := &tar.Header{Name: filepath.Base(dir) + "/" + path, Mode: 0o644, Size: int64(len(content)), ModTime: time.Unix(s.time, 0)}
		if err := errors.Join(err, files.WriteHeader(header)); err != nil {
			return err
		}
		_, err = files.Write(content)
		return err
	})
	if err := errors.Join(err, files.Close(), zipped.Close(), os.MkdirAll(filepath.Dir(archive), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(archive, out.Bytes(), 0o644)
}
