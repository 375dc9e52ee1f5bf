package manifests

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"

	ignition "github.com/coreos/ignition/v2/config/v3_2/types"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// MachineConfigName is the name of the MachineConfig that a NUMAResourcesOperator gives a pool.
func MachineConfigName(instance, pool string) string { return "51-" + instance + "-" + pool }

// MachineConfig renders the MachineConfig that installs the exporter's SELinux policy on a pool.
func MachineConfig(instance string, pool *mcov1.MachineConfigPool) (*mcov1.MachineConfig, error) {
	selector := pool.Spec.MachineConfigSelector
	if selector == nil {
		return nil, fmt.Errorf("MachineConfigPool %s has no machineConfigSelector", pool.Name)
	}
	set := maps.Clone(selector.MatchLabels)
	if len(set) == 0 {
		set = map[string]string{"machineconfiguration.openshift.io/role": pool.Name}
	}
	if accepts, err := metav1.LabelSelectorAsSelector(selector); err != nil || !accepts.Matches(labels.Set(set)) {
		return nil, fmt.Errorf("the machineConfigSelector of MachineConfigPool %s does not accept the labels %s", pool.Name, labels.Set(set))
	}
	config, err := json.Marshal(policyInstaller())
	return &mcov1.MachineConfig{
		ObjectMeta: metav1.ObjectMeta{Name: MachineConfigName(instance, pool.Name), Labels: set},
		Spec:       mcov1.MachineConfigSpec{Config: runtime.RawExtension{Raw: config}},
	}, err
}

// policyInstaller must stay the same from release to release, even in rules that we no longer need,
// or SELinuxPolicyCurrent would ask users for a reboot.
func policyInstaller() ignition.Config {
	const unit = "rte-selinux-policy-install.service"
	source := "data:text/plain;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(read("rte.cil"))
	return ignition.Config{
		Ignition: ignition.Ignition{Version: "3.2.0"},
		Storage: ignition.Storage{Files: []ignition.File{{
			Node:          ignition.Node{Path: "/etc/selinux/rte.cil", Overwrite: new(true)},
			FileEmbedded1: ignition.FileEmbedded1{Mode: new(0o644), Contents: ignition.Resource{Source: &source}},
		}}},
		Systemd: ignition.Systemd{Units: []ignition.Unit{{Name: unit, Enabled: new(true), Contents: new(string(read(unit)))}}},
	}
}
