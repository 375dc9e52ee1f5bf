package kubeletchange

import (
	"cmp"
	"encoding/json"
	"maps"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/machine"
)

// openShiftMaxPods is the limit of a pool whose KubeletConfig sets none.
const openShiftMaxPods = 250

// Edit gives the settings that a machine has after the change. Guessed is set if they depend on
// how the present reservation is split between kubeReserved, systemReserved and evictionHard, which no report tells.
type Edit func(m *machine.Machine) (settings *v1beta1.KubeletConfiguration, guessed bool, err error)

func wholeFile(file json.RawMessage) Edit {
	return func(*machine.Machine) (*v1beta1.KubeletConfiguration, bool, error) {
		settings, err := machine.Overlay(&v1beta1.KubeletConfiguration{}, file)
		return settings, false, err
	}
}

// dropIn merges as the kubelet does a file of its --config-dir: maps key by key, and lists whole.
func dropIn(file json.RawMessage) Edit {
	return func(m *machine.Machine) (*v1beta1.KubeletConfiguration, bool, error) {
		base := m.Kubelet
		base.EvictionHard = m.Thresholds() // the kubelet fills in the defaults before it merges
		fields, err := machine.FieldsSetIn(&base)
		present, marshalErr := json.Marshal(fields)
		if err := cmp.Or(err, marshalErr); err != nil {
			return nil, false, err
		}
		merged, err := jsonpatch.MergePatch(present, file)
		if err != nil {
			return nil, false, err
		}
		settings, err := machine.Overlay(&v1beta1.KubeletConfiguration{}, merged)
		return settings, len(m.Kubelet.SystemReserved) > 0 && partlyReserves(file), err
	}
}

// partlyReserves reports whether the settings have some of the fields that keep resources from pods, but not both reservations.
func partlyReserves(settings json.RawMessage) bool {
	c := decoded(settings)
	return (c.KubeReserved != nil || c.SystemReserved != nil || c.EvictionHard != nil) && (c.KubeReserved == nil || c.SystemReserved == nil)
}

// inPlaceOf takes away what the old KubeletConfig has set, which leaves the platform's own settings, and lays the next over those.
func inPlaceOf(old, next json.RawMessage) Edit {
	return func(m *machine.Machine) (*v1beta1.KubeletConfiguration, bool, error) {
		base, err := withoutFields(m, old)
		if err != nil {
			return nil, false, err
		}
		settings, err := machine.Overlay(base, next)
		if err != nil {
			return nil, false, err
		}
		// The Machine Config Operator keeps the platform's amount of each resource that systemReserved leaves out.
		reserved := decoded(next).SystemReserved
		settings.SystemReserved = map[string]string{}
		maps.Copy(settings.SystemReserved, base.SystemReserved)
		maps.Copy(settings.SystemReserved, reserved)
		return settings, !sets.KeySet(reserved).IsSuperset(sets.KeySet(decoded(old).SystemReserved)), nil
	}
}

// decoded takes settings that have been decoded once, and so ignores errors.
func decoded(settings json.RawMessage) *v1beta1.KubeletConfiguration {
	var c v1beta1.KubeletConfiguration
	_ = json.Unmarshal(settings, &c)
	return &c
}

func withoutFields(m *machine.Machine, old json.RawMessage) (*v1beta1.KubeletConfiguration, error) {
	var set map[string]json.RawMessage
	fields, err := machine.FieldsSetIn(&m.Kubelet)
	if err := cmp.Or(err, json.Unmarshal(old, &set)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return set[name] != nil })
	rest, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	base, err := machine.Overlay(&v1beta1.KubeletConfiguration{}, rest)
	if err != nil {
		return nil, err
	}
	if set["maxPods"] != nil {
		base.MaxPods = openShiftMaxPods
	}
	if set["systemReserved"] != nil || set["kubeReserved"] != nil || set["evictionHard"] != nil {
		base.SystemReserved, err = systemShare(m, old)
	}
	return base, err
}

// systemShare is what the machine keeps from pods, less the old KubeletConfig's kubeReserved and evictionHard.
func systemShare(m *machine.Machine, old json.RawMessage) (map[string]string, error) {
	set, err := machine.Overlay(&v1beta1.KubeletConfiguration{}, old)
	if err != nil {
		return nil, err
	}
	others := *m
	others.Kubelet = v1beta1.KubeletConfiguration{KubeReserved: set.KubeReserved, EvictionHard: set.EvictionHard}
	without, err := others.Idle()
	present, presentErr := m.Idle()
	if err := cmp.Or(err, presentErr); err != nil {
		return nil, err
	}
	share := map[string]string{}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		amount := without.Allocatable[name].DeepCopy()
		amount.Sub(present.Allocatable[name])
		if amount.Sign() > 0 {
			share[string(name)] = amount.String()
		}
	}
	return share, nil
}
