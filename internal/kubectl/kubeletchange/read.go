// Package kubeletchange reads a change to kubelets' settings, and works out which nodes it reaches and what it leaves them with.
package kubeletchange

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

const (
	kindConfig        = "KubeletConfig"
	kindConfiguration = "KubeletConfiguration"
	// maxObjects is the most objects in the files, of any kind.
	maxObjects = 1000
)

// Change is one KubeletConfiguration, or some of OpenShift's KubeletConfigs.
type Change struct {
	// DropIn merges a KubeletConfiguration into the present settings. Otherwise it is the kubelet's whole file.
	DropIn bool

	file    json.RawMessage
	configs []mcov1.KubeletConfig
	// passedOver has the kinds of the other objects.
	passedOver []string
	objects    int
}

// ByPool reports whether the change is of KubeletConfigs, which select their own nodes.
func (c *Change) ByPool() bool { return c.file == nil }

// Read takes the objects of the two kinds from the documents and their Lists.
func Read(documents []yamlfile.Document) (*Change, error) {
	c := &Change{}
	for _, document := range documents {
		if err := c.add(document, true); err != nil {
			return nil, err
		}
	}
	switch {
	case c.file != nil && len(c.configs) > 0:
		return nil, errors.New("there is both a KubeletConfiguration and a KubeletConfig; give one kind")
	case slices.Contains(c.passedOver, "PerformanceProfile"):
		return nil, errors.New("a PerformanceProfile is not read; edit a copy of the KubeletConfig that it generates, whose name begins with performance-")
	case c.file == nil && len(c.configs) == 0 && len(c.passedOver) > 0:
		return nil, fmt.Errorf("there is no KubeletConfig or KubeletConfiguration in the files, only %s; check the spelling of its kind", c.otherKinds())
	case c.file == nil && len(c.configs) == 0:
		return nil, errors.New("there is no KubeletConfig or KubeletConfiguration in the files; give one, with its apiVersion and kind")
	}
	return c, nil
}

func (c *Change) otherKinds() string {
	return text.Some(slices.Compact(slices.Sorted(slices.Values(c.passedOver))), 5)
}

func (c *Change) add(document yamlfile.Document, mayBeList bool) error {
	var header struct {
		metav1.TypeMeta
		Items []json.RawMessage `json:"items"`
	}
	c.objects++
	switch {
	case c.objects > maxObjects:
		return fmt.Errorf("%s: the files have more than %d objects; give only the kubelet's settings", document.Where, maxObjects)
	case json.Unmarshal(document.JSON, &header) != nil || header.Kind == "":
		return fmt.Errorf("%s: it has no kind; want %s or %s", document.Where, kindConfig, kindConfiguration)
	case header.Kind == kindConfig:
		return c.addConfig(document, header.APIVersion)
	case header.Kind == kindConfiguration:
		return c.addFile(document, header.APIVersion)
	case header.Items == nil || !mayBeList:
		c.passedOver = append(c.passedOver, text.Cut(header.Kind, 60))
		return nil
	}
	for i, item := range header.Items {
		if err := c.add(yamlfile.Document{Where: fmt.Sprintf("%s, item %d", document.Where, i+1), JSON: item}, false); err != nil {
			return err
		}
	}
	return nil
}

func checkVersion(document yamlfile.Document, found, want string) error {
	if found != want {
		return fmt.Errorf("%s: apiVersion: want %s, found %.60q", document.Where, want, found)
	}
	return nil
}

func (c *Change) addFile(document yamlfile.Document, apiVersion string) error {
	if c.file != nil {
		return fmt.Errorf("%s: this is a second KubeletConfiguration; give one", document.Where)
	}
	if err := checkVersion(document, apiVersion, v1beta1.SchemeGroupVersion.String()); err != nil {
		return err
	}
	c.file = document.JSON
	return document.Decode(&v1beta1.KubeletConfiguration{})
}

func (c *Change) addConfig(document yamlfile.Document, apiVersion string) error {
	if err := checkVersion(document, apiVersion, mcov1.GroupVersion.String()); err != nil {
		return err
	}
	var config mcov1.KubeletConfig
	if err := document.Decode(&config); err != nil {
		return err
	}
	if _, err := metav1.LabelSelectorAsSelector(config.Spec.MachineConfigPoolSelector); err != nil {
		return fmt.Errorf("%s: spec.machineConfigPoolSelector: %s", document.Where, text.Cut(err.Error(), 300))
	}
	switch {
	case config.Name == "":
		return fmt.Errorf("%s: metadata.name: missing; the name tells whether it replaces a KubeletConfig of the cluster", document.Where)
	case slices.ContainsFunc(c.configs, func(other mcov1.KubeletConfig) bool { return other.Name == config.Name }):
		return fmt.Errorf("%s: this is a second KubeletConfig %.60q; give one", document.Where, config.Name)
	}
	c.configs = append(c.configs, config)
	return yamlfile.Document{Where: document.Where + ": spec.kubeletConfig", JSON: payloadOf(&config)}.Decode(&v1beta1.KubeletConfiguration{})
}

// payloadOf takes nil too.
func payloadOf(config *mcov1.KubeletConfig) json.RawMessage {
	if config == nil || config.Spec.KubeletConfig == nil || len(config.Spec.KubeletConfig.Raw) == 0 {
		return json.RawMessage("{}")
	}
	return config.Spec.KubeletConfig.Raw
}
