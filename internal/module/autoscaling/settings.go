package autoscaling

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// The ConfigMap of the module's settings, in the manager's namespace, and its keys.
const (
	ConfigMapName = "nearside-autoscaling"
	ConfigFile    = "config.yaml"
	MachinesFile  = "machines.yaml"
)

// Autoscaler is the program that adds and removes the nodes.
type Autoscaler string

// The autoscalers.
const (
	Karpenter         Autoscaler = "Karpenter"
	ClusterAutoscaler Autoscaler = "ClusterAutoscaler"
)

// Settings are the contents of the ConfigMap.
type Settings struct {
	// Autoscaler is empty if it is to be detected.
	Autoscaler Autoscaler `json:"autoscaler"`
	// Wait is how long a pod is unschedulable before a node is asked for. It is nil unless it is set.
	Wait *metav1.Duration `json:"wait"`
	// StartTimeout is how long a new node may take to get its devices and its report.
	StartTimeout metav1.Duration `json:"startTimeout"`
	// MaxUnfitNodes is how many nodes may come for one shape of pod and not take it.
	MaxUnfitNodes int `json:"maxUnfitNodes"`
	// MaxPlaceholders is how many placeholder pods there may be at once.
	MaxPlaceholders int `json:"maxPlaceholders"`
	// NodeSelector has the nodes that the autoscaler may remove. The default is all.
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`

	removable labels.Selector
	declared  []declaredMachine
}

// declaredMachine is an instance type of which there need be no node.
type declaredMachine struct {
	instanceType string
	idle         *placement.Cluster
}

// ParseSettings reads the ConfigMap's files. With none, it gives the defaults.
func ParseSettings(files map[string]string) (*Settings, error) {
	s := &Settings{StartTimeout: metav1.Duration{Duration: 10 * time.Minute}, MaxUnfitNodes: 3, MaxPlaceholders: 100}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if name != ConfigFile && name != MachinesFile {
			return nil, fmt.Errorf("it has the key %.60q; name the settings %s, and a fleet file %s", name, ConfigFile, MachinesFile)
		}
	}
	if err := s.readConfig(files[ConfigFile]); err != nil {
		return nil, err
	}
	if strings.TrimSpace(files[MachinesFile]) == "" {
		return s, nil
	}
	if err := s.readMachines(files[MachinesFile]); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Settings) readConfig(content string) error {
	documents, err := yamlfile.Parse(ConfigFile, strings.NewReader(content), limits.Strict)
	if err != nil {
		return err
	}
	if len(documents) > 1 {
		return errors.New(ConfigFile + ": it has several documents; put all settings in one")
	}
	if len(documents) == 1 {
		if err := documents[0].Decode(s); err != nil {
			return err
		}
	}
	if err := s.check(); err != nil {
		return fmt.Errorf("%s: %w", ConfigFile, err)
	}
	return nil
}

func (s *Settings) check() (err error) {
	if !slices.Contains([]Autoscaler{"", Karpenter, ClusterAutoscaler}, s.Autoscaler) {
		return fmt.Errorf("autoscaler: want %s or %s, found %.60q", Karpenter, ClusterAutoscaler, s.Autoscaler)
	}
	s.removable, err = metav1.LabelSelectorAsSelector(&s.NodeSelector)
	if err != nil {
		return fmt.Errorf("nodeSelector: %.300w", err)
	}
	return cmp.Or(
		within("wait", ptr.Deref(s.Wait, metav1.Duration{}).Duration, 0, 24*time.Hour),
		within("startTimeout", s.StartTimeout.Duration, time.Second, 24*time.Hour),
		within("maxUnfitNodes", s.MaxUnfitNodes, 1, 20), within("maxPlaceholders", s.MaxPlaceholders, 0, 1000))
}

func within[T cmp.Ordered](field string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s: want %v to %v, found %v", field, least, most, value)
	}
	return nil
}

func (s *Settings) readMachines(content string) error {
	fleet, err := machine.ReadFleet(MachinesFile, strings.NewReader(content))
	if err != nil {
		return err
	}
	for i := range fleet {
		group := &fleet[i]
		idle, err := group.Machine().Idle()
		if err != nil {
			return fmt.Errorf("%s: %s: kubelet.%w", MachinesFile, machine.Locate(i, group.Name), err)
		}
		instanceType := cmp.Or(group.Labels[corev1.LabelInstanceTypeStable], group.Name)
		s.declared = append(s.declared, declaredMachine{instanceType, idleCluster(group.Node(group.Name, idle), ledger.NewReport(idle.Report))})
	}
	return nil
}
