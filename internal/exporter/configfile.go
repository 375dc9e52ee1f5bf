package exporter

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

var (
	errNoConfigFile = errors.New("there is no such file; name the kubelet's --config with the group's kubelet.configFile, " +
		"and its --config-dir with kubelet.configDir")
	// The parser's own error could quote the file, which can hold credentials.
	errBadConfigFile = errors.New("it or a drop-in is not a KubeletConfiguration; check the group's kubelet.configFile and kubelet.configDir")
)

// configFile is a reading of the kubelet's configuration file and its drop-ins.
type configFile struct {
	Values   *numa.Config `json:"values,omitempty"`
	Modified time.Time    `json:"modified,omitzero"`
	// KubeletStart names the kubelet's run in which the files were read. It is zero if that is not known.
	KubeletStart time.Time `json:"kubeletStart,omitzero"`
	// Problem says why Values is nil, and Doubt why they may be wrong.
	Problem string `json:"problem,omitempty"`
	Doubt   string `json:"doubt,omitempty"`
}

// configFiles says where a kubelet's configuration is.
type configFiles struct {
	File, Dir string
	// FileOptional allows for a kubelet that has only drop-ins, and DirOptional for one that has none.
	FileOptional, DirOptional bool
}

// read also returns the error that it has put in the Problem.
func (c configFiles) read() (configFile, error) {
	file, err := c.merge()
	switch {
	case errors.Is(err, fs.ErrPermission):
		return configFile{Problem: "reading it is denied; " + deniedRemedy}, err
	case err != nil:
		return configFile{Problem: err.Error()}, err
	}
	return file, nil
}

func (c configFiles) merge() (file configFile, err error) {
	paths, err := dropInsUnder(c.Dir)
	if err != nil {
		return file, err
	}
	if len(paths) == 0 && c.Dir != "" && !c.DirOptional {
		file.Doubt = "the group's kubelet.configDir holds no drop-in; correct or remove it"
	}
	// A container runtime makes a directory in place of a file that it should mount and does not find.
	switch info, err := os.Stat(c.File); {
	case err == nil && info.Mode().IsRegular():
		paths = append([]string{c.File}, paths...)
	case errors.Is(err, fs.ErrPermission):
		return file, err
	case len(paths) == 0 || !c.FileOptional:
		return file, errNoConfigFile
	}
	documents, modified, err := readDocuments(paths)
	if err != nil {
		return file, err
	}
	values, err := kubelet.ParseConfig(documents...)
	if err != nil || len(bytes.TrimSpace(documents[0])) == 0 {
		return file, errBadConfigFile
	}
	file.Values, file.Modified = &values, modified
	return file, nil
}

// dropInsUnder lists what the kubelet merges: each .conf file at any depth, hidden ones too, in lexical order.
func dropInsUnder(dir string) (paths []string, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(path) == ".conf" {
			paths = append(paths, path)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return paths, err
}

// readDocuments also returns when the last of the files changed.
func readDocuments(paths []string) (documents [][]byte, modified time.Time, err error) {
	for _, path := range paths {
		content, err := readOptional(path)
		if err != nil {
			return nil, modified, err
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, modified, err
		}
		if info.ModTime().After(modified) {
			modified = info.ModTime()
		}
		documents = append(documents, content)
	}
	return documents, modified, nil
}
