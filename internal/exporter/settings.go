package exporter

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

// settings is the --config file, which the operator writes for each pool.
type settings struct {
	Kubelet    json.RawMessage `json:"kubelet"`
	PodExclude []struct {
		NamespacePattern string `json:"namespacePattern"`
		NamePattern      string `json:"namePattern"`
	} `json:"podExclude"`
	// ResourceExclude is keyed by a node's name, or "*".
	ResourceExclude map[string][]string `json:"resourceExclude"`

	kubelet numa.Config
}

// readSettings gives the defaults if the file is absent.
func readSettings(file string) (*settings, error) {
	content, err := readOptional(file)
	if err != nil {
		return nil, err
	}
	s := &settings{}
	if err := yaml.Unmarshal(content, s); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if s.kubelet, err = readStated(file, s.Kubelet); err != nil {
		return nil, err
	}
	for i, exclude := range s.PodExclude {
		for _, pattern := range []string{exclude.NamespacePattern, exclude.NamePattern} {
			if _, err := path.Match(pattern, ""); err != nil {
				return nil, fmt.Errorf("%s: podExclude[%d]: %q is not a glob; close its brackets or escape them", file, i, pattern)
			}
		}
	}
	return s, nil
}

// readStated lays the kubelet section of the --config file over the optional kubelet.yaml beside it.
func readStated(file string, section json.RawMessage) (numa.Config, error) {
	if file == "" {
		return numa.Config{}, nil
	}
	base, err := readOptional(filepath.Join(filepath.Dir(file), "kubelet.yaml"))
	if err != nil {
		return numa.Config{}, err
	}
	config, err := kubelet.ParseConfig(base, section)
	if err != nil {
		return config, fmt.Errorf("%s: kubelet, or kubelet.yaml beside it: %w", file, err)
	}
	return config, nil
}

func (s *settings) excludesPod(name types.NamespacedName) bool {
	for _, exclude := range s.PodExclude {
		inNamespace, _ := path.Match(exclude.NamespacePattern, name.Namespace)
		named, _ := path.Match(exclude.NamePattern, name.Name)
		if inNamespace && named {
			return true
		}
	}
	return false
}
