package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	networkGroup = "k8s.cni.cncf.io"

	// These are on a pod.
	networksAnnotation       = "k8s.v1.cni.cncf.io/networks"
	defaultNetworkAnnotation = "v1.multus-cni.io/default-network"
	// These are on a network's definition.
	resourceNameAnnotation    = "k8s.v1.cni.cncf.io/resourceName"
	networkSelectorAnnotation = "k8s.v1.cni.cncf.io/nodeSelector"
)

// maxNetworks is the most that one annotation may name.
const maxNetworks = 256

// network is one of a pod's attachments.
type network struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// parseNetworks takes Multus's two forms: a JSON list, and NAMESPACE/NAME@INTERFACE with commas between.
func parseNetworks(annotation string) ([]network, error) {
	var networks []network
	switch annotation = strings.TrimSpace(annotation); {
	case annotation == "":
	case strings.ContainsAny(annotation, `[{"`):
		if err := json.Unmarshal([]byte(annotation), &networks); err != nil {
			return nil, fmt.Errorf(`it is no JSON list such as [{"name": "fronthaul"}]: %.200s`, err.Error())
		}
	default:
		for _, item := range strings.SplitN(annotation, ",", maxNetworks+1) {
			name, _, _ := strings.Cut(strings.TrimSpace(item), "@")
			networks = append(networks, networkNamed(name))
		}
	}
	if len(networks) > maxNetworks {
		return nil, fmt.Errorf("it names more than %d networks", maxNetworks)
	}
	for _, n := range networks {
		if len(validation.IsDNS1123Subdomain(n.Name)) > 0 {
			return nil, fmt.Errorf("%.70q is no network's name; write NAME or NAMESPACE/NAME, with commas between", n.Name)
		}
	}
	return networks, nil
}

func networkNamed(qualified string) network {
	if namespace, name, found := strings.Cut(qualified, "/"); found {
		return network{namespace, name}
	}
	return network{Name: qualified}
}

// annotationsOf returns those of a network's definition, or notes that it has none.
func (s *source) annotationsOf(n network) map[string]string {
	namespace := cmp.Or(n.Namespace, s.Namespace)
	known := lookUp(s.Definitions.Networks, namespace, n.Name)
	if known == nil {
		s.note("the definition of network %.70s/%.253s %s, so a device that it may add is not counted; give it with -f", namespace, n.Name, unread)
		return nil
	}
	return known.Annotations
}

// injectNetworks does what the network resources injector does: the first container gets
// a device for each attachment, unless some container asks for that resource itself.
func (s *source) injectNetworks(pod *corev1.Pod) error {
	devices := map[corev1.ResourceName]int{}
	for _, key := range []string{defaultNetworkAnnotation, networksAnnotation} {
		networks, err := parseNetworks(pod.Annotations[key])
		if err != nil {
			return fmt.Errorf("annotation %s: %w", key, err)
		}
		for _, n := range networks {
			annotations := s.annotationsOf(n)
			if name := annotations[resourceNameAnnotation]; name != "" {
				devices[corev1.ResourceName(name)]++
			}
			if label, value, _ := strings.Cut(annotations[networkSelectorAnnotation], "="); label != "" {
				pod.Spec.NodeSelector = overlay(pod.Spec.NodeSelector, map[string]string{strings.TrimSpace(label): strings.TrimSpace(value)})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		asks := func(c corev1.Container) bool {
			_, limited := c.Resources.Limits[name]
			return limited
		}
		if first := &pod.Spec.Containers[0]; !slices.ContainsFunc(pod.Spec.Containers, asks) {
			setAmount(first, name, devices[name])
			s.note("its networks add %d %s to container %s, as the network resources injector does", devices[name], name, first.Name)
		}
	}
	return validateResources(&pod.Spec.Containers[0].Resources)
}

// setAmount gives a container that many of a device.
func setAmount(c *corev1.Container, name corev1.ResourceName, count int) {
	amount := corev1.ResourceList{name: units(count)}
	c.Resources.Limits, c.Resources.Requests = overlay(c.Resources.Limits, amount), overlay(c.Resources.Requests, amount)
}
