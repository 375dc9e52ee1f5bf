package release

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// archive is a tar file that keeps nothing of the machine that made it: no owner, umask or file time.
type archive struct {
	data   bytes.Buffer
	writer *tar.Writer
	time   time.Time
}

// tarOf packs each source, a file or a tree, under its target's name.
func tarOf(at time.Time, steps ...copyStep) ([]byte, error) {
	a := &archive{time: at}
	a.writer = tar.NewWriter(&a.data)
	for _, step := range steps {
		target := strings.TrimPrefix(path.Clean(step.target), "/")
		if err := a.addParents(path.Dir(target)); err != nil {
			return nil, err
		}
		if err := filepath.WalkDir(step.source, func(file string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return a.add(file, path.Join(target, filepath.ToSlash(strings.TrimPrefix(file, step.source))), entry)
		}); err != nil {
			return nil, err
		}
	}
	err := a.writer.Close()
	return a.data.Bytes(), err
}

func (a *archive) addParents(dir string) error {
	if dir == "." {
		return nil
	}
	if err := a.addParents(path.Dir(dir)); err != nil {
		return err
	}
	return a.writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755, ModTime: a.time})
}

func (a *archive) add(file, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o755, ModTime: a.time}
	var content []byte
	switch {
	case entry.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	case entry.Type() == fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(file)
	default:
		content, err = os.ReadFile(file)
		header.Typeflag, header.Size = tar.TypeReg, int64(len(content))
		if info.Mode()&0o100 == 0 {
			header.Mode = 0o644
		}
	}
	if err != nil {
		return err
	}
	if err := a.writer.WriteHeader(header); err != nil {
		return err
	}
	_, err = a.writer.Write(content)
	return err
}
