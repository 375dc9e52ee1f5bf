package openshift

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubelet/config/v1beta1"
)

// rendering is what a pool's nodes should run.
type rendering struct {
	mcov1.MachineConfigPoolStatusConfiguration
	// kubelet holds the fields that the pool's KubeletConfig sets, if it has one.
	kubelet []byte
}

// render merges a pool's configuration. Of several KubeletConfigs, the newest wins whole, as on OpenShift.
func render(pool *mcov1.MachineConfigPool, configs []mcov1.MachineConfig, kubelets []mcov1.KubeletConfig) (rendering, error) {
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
	byAge := slices.SortedFunc(slices.Values(kubelets), func(a, b mcov1.KubeletConfig) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, config := range byAge {
		if selects(config.Spec.MachineConfigPoolSelector, pool.Labels) && checkPayload(&config) == nil {
			r.kubelet = config.Spec.KubeletConfig.Raw
		}
	}
	hash.Write(r.kubelet)
	r.Name = fmt.Sprintf("rendered-%s-%.16x", pool.Name, hash.Sum(nil))
	return r, nil
}

func checkPayload(config *mcov1.KubeletConfig) error {
	if config.Spec.KubeletConfig == nil {
		return errors.New("spec.kubeletConfig is missing")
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
// before worker. A node in two custom pools is managed by neither.
func poolOf(node *corev1.Node, pools []mcov1.MachineConfigPool) string {
	var names []string
	for _, pool := range pools {
		if selects(pool.Spec.NodeSelector, node.Labels) {
			names = append(names, pool.Name)
		}
	}
	if slices.Contains(names, Master) {
		return Master
	}
	if len(names) > 1 {
		names = slices.DeleteFunc(names, func(name string) bool { return name == Worker })
	}
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

// kubeletFor lays the pool's kubelet settings over those that a node was made with.
func (r rendering) kubeletFor(base *v1beta1.KubeletConfiguration) (*v1beta1.KubeletConfiguration, error) {
	merged, err := overlay(base, r.kubelet)
	if err != nil {
		return nil, err
	}
	config := &v1beta1.KubeletConfiguration{}
	return config, json.Unmarshal(merged, config)
}

// overlay returns in JSON the fields that base sets, replaced whole by those in top.
func overlay(base *v1beta1.KubeletConfiguration, top []byte) ([]byte, error) {
	fields, err1 := fieldsOf(base)
	unset, err2 := fieldsOf(&v1beta1.KubeletConfiguration{})
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool { return bytes.Equal(value, unset[name]) })
	if top != nil {
		if err := json.Unmarshal(top, &fields); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

func fieldsOf(config *v1beta1.KubeletConfiguration) (fields map[string]json.RawMessage, err error) {
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(encoded, &fields)
	return fields, err
}
