package machine

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Host says how a distribution sets up a node's kubelet. It changes where the settings are, and not what they are.
type Host struct {
	// OS is linux, the default, or windows.
	OS corev1.OSName `json:"os,omitempty"`
	// SelfSigned has the kubelet make its own serving certificate, in place of one from the cluster's authority.
	SelfSigned bool `json:"selfSigned,omitempty"`
	// ConfigFile is the kubelet's --config. The default is the platform's usual place.
	ConfigFile string `json:"configFile,omitempty"`
	// ConfigDir is the kubelet's --config-dir.
	ConfigDir string `json:"configDir,omitempty"`
	// InDropIn and InFlags name the fields of the kubelet's configuration that are set there, and not in its file.
	InDropIn []string `json:"inDropIn,omitempty"`
	InFlags  []string `json:"inFlags,omitempty"`
}

// OSName returns the operating system as a Node states it.
func (h *Host) OSName() string { return string(cmp.Or(h.OS, corev1.Linux)) }

func (g *Group) checkHost() error {
	h := &g.Host
	switch {
	case h.OS != "" && h.OS != corev1.Linux && h.OS != corev1.Windows:
		return fmt.Errorf("host.os: want linux or windows, found %.60q", h.OS)
	case len(h.InDropIn) > 0 && h.ConfigDir == "":
		return errors.New("host.configDir: missing; inDropIn needs a directory for the drop-in")
	}
	return cmp.Or(checkPath("host.configFile", h.ConfigFile), checkPath("host.configDir", h.ConfigDir), g.checkMovedFields())
}

// checkPath keeps a node's files inside the directory that stands for its file system.
func checkPath(field, name string) error {
	if name != "" && (!path.IsAbs(name) || name == "/" || path.Clean(name) != strings.TrimSuffix(name, "/")) {
		return fmt.Errorf("%s: want an absolute path without '..', found %.60q", field, name)
	}
	return nil
}

func (g *Group) checkMovedFields() error {
	set, err := FieldsOf(&g.Kubelet)
	if err != nil {
		return err
	}
	for _, name := range slices.Concat(g.Host.InDropIn, g.Host.InFlags) {
		if set[name] == nil {
			return fmt.Errorf("host: inDropIn and inFlags take fields that kubelet sets, each once; found %.60q", name)
		}
		delete(set, name)
	}
	return nil
}
