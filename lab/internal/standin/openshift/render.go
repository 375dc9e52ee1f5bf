package openshift

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubelet/config/v1beta1"

	described "github.com/nearside-operator/nearside/internal/machine"
)

// generatedKubelet ends the name of each MachineConfig in which the operator writes the kubelet's file.
const generatedKubelet = "-generated-kubelet"

// rendering is what a pool's nodes should run.
type rendering struct {
	mcov1.MachineConfigPoolStatusConfiguration
	// kubelet holds the fields that the pool's KubeletConfig sets, if it has one.
	kubelet []byte
}

// render merges a pool's configuration.
func render(pool *mcov1.MachineConfigPool, pools []mcov1.MachineConfigPool, configs []mcov1.MachineConfig, kubelets []mcov1.KubeletConfig) (rendering, error) {
	var r rendering
	hash := sha256.New()
	for _, config := range configs {
		if selects(pool.Spec.MachineConfigSelector, config.Labels) {
			r.Source = append(r.Source, corev1.ObjectReference{APIVersion: mcov1.GroupVersion.String(), Kind: "MachineConfig", Name: config.Name})
			fmt.Fprintln(hash, config.Name)
			if err := json.NewEncoder(hash).Encode(config.Spec); err != nil {
				return r, fmt.Errorf("MachineConfig %s: %w", config.Name, err)
			}
		}
	}
	for _, file := range kubeletFiles(pools, configs, kubelets) {
		if selects(pool.Spec.MachineConfigSelector, labels.Set{configRoleLabel: file.role}) {
			r.kubelet = file.payload
		}
	}
	hash.Write(r.kubelet)
	r.Name = fmt.Sprintf("rendered-%s-%.16x", pool.Name, hash.Sum(nil))
	return r, nil
}

// kubeletFile is a MachineConfig that replaces the kubelet's whole configuration file.
type kubeletFile struct {
	name, role string
	payload    []byte
}

// kubeletFiles are in the order in which they are merged, so the last that a pool takes wins: those
// of worker, then the others, each by name. A KubeletConfig makes one for each pool that it selects.
func kubeletFiles(pools []mcov1.MachineConfigPool, configs []mcov1.MachineConfig, kubelets []mcov1.KubeletConfig) []kubeletFile {
	var files []kubeletFile
	for _, config := range configs {
		if strings.HasSuffix(config.Name, generatedKubelet) {
			files = append(files, kubeletFile{name: config.Name, role: config.Labels[configRoleLabel]})
		}
	}
	byAge := slices.SortedFunc(slices.Values(kubelets), func(a, b mcov1.KubeletConfig) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, pool := range pools {
		for _, config := range byAge {
			if !selects(config.Spec.MachineConfigPoolSelector, pool.Labels) || checkPayload(&config) != nil {
				continue
			}
			file := kubeletFile{name: "99-" + pool.Name + generatedKubelet, role: pool.Name}
			if config.Spec.KubeletConfig != nil {
				file.payload = config.Spec.KubeletConfig.Raw
			}
			files = append(files, file)
		}
	}
	slices.SortStableFunc(files, func(a, b kubeletFile) int { return cmp.Compare(a.name, b.name) })
	ofWorker := func(file kubeletFile) bool { return file.role == Worker }
	others := slices.DeleteFunc(slices.Clone(files), ofWorker)
	return append(slices.DeleteFunc(files, func(file kubeletFile) bool { return !ofWorker(file) }), others...)
}

func checkPayload(config *mcov1.KubeletConfig) error {
	if config.Spec.KubeletConfig == nil {
		return nil
	}
	if err := json.Unmarshal(config.Spec.KubeletConfig.Raw, &v1beta1.KubeletConfiguration{}); err != nil {
		return fmt.Errorf("spec.kubeletConfig: %w", err)
	}
	return nil
}

// selects treats an absent, empty or faulty selector as matching nothing, as the Machine Config Operator does.
func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && !parsed.Empty() && parsed.Matches(set)
}

// poolOf names the pool that manages a node: master before a custom pool, and that
// before worker. None manages a Windows node, or one that two custom pools select.
func poolOf(node *corev1.Node, pools []mcov1.MachineConfigPool) string {
	var names []string
	for _, pool := range pools {
		if selects(pool.Spec.NodeSelector, node.Labels) && node.Labels[corev1.LabelOSStable] != string(corev1.Windows) {
			names = append(names, pool.Name)
		}
	}
	custom := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == Master || name == Worker })
	switch {
	case len(names) == 0 || len(custom) > 1:
		return ""
	case slices.Contains(names, Master):
		return Master
	case len(custom) == 1:
		return custom[0]
	default:
		return Worker
	}
}

// kubeletFor lays the pool's kubelet settings over those that a node was made with.
func (r rendering) kubeletFor(base *v1beta1.KubeletConfiguration) (*v1beta1.KubeletConfiguration, error) {
	return described.Overlay(base, r.kubelet)
}
