package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// FieldsOf returns a kubelet's configuration by the names that its file has.
func FieldsOf(config *v1beta1.KubeletConfiguration) (fields map[string]json.RawMessage, err error) {
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return nil, err
	}
	// Only the absence of this field gives the default thresholds.
	if config.EvictionHard != nil && len(config.EvictionHard) == 0 {
		fields["evictionHard"] = json.RawMessage("{}")
	}
	return fields, nil
}

// FieldsSetIn is [FieldsOf] without the structs and durations that are encoded even when they are not set.
func FieldsSetIn(config *v1beta1.KubeletConfiguration) (map[string]json.RawMessage, error) {
	fields, err := FieldsOf(config)
	unset, unsetErr := FieldsOf(&v1beta1.KubeletConfiguration{})
	maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool { return bytes.Equal(value, unset[name]) })
	return fields, cmp.Or(err, unsetErr)
}

// Overlay returns base with each field that top has replaced whole. Top is a KubeletConfiguration in JSON, or nil.
func Overlay(base *v1beta1.KubeletConfiguration, top []byte) (*v1beta1.KubeletConfiguration, error) {
	fields, err := FieldsSetIn(base)
	if err == nil && top != nil {
		err = json.Unmarshal(top, &fields)
	}
	if err != nil {
		return nil, err
	}
	merged, err := json.Marshal(fields)
	config := &v1beta1.KubeletConfiguration{}
	if err := cmp.Or(err, limits.CheckDecoding(merged, config)); err != nil {
		return nil, err
	}
	return config, json.Unmarshal(merged, config)
}

// checkTextAmounts covers the amounts that a kubelet's configuration has as text, which decoding does not look at.
func checkTextAmounts(c *v1beta1.KubeletConfiguration) error {
	for field, amounts := range map[string]map[string]string{
		"kubeReserved": c.KubeReserved, "systemReserved": c.SystemReserved,
		"evictionHard": c.EvictionHard, "evictionSoft": c.EvictionSoft, "evictionMinimumReclaim": c.EvictionMinimumReclaim,
		"containerLogMaxSize": {"": c.ContainerLogMaxSize},
	} {
		for _, amount := range amounts {
			if err := limits.CheckAmount(amount); err != nil {
				return fmt.Errorf("%s: %w", field, err)
			}
		}
	}
	return nil
}
