package module

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ManagerContainer returns the container named manager, or the first if a user has renamed it.
func ManagerContainer(pod *corev1.PodSpec) *corev1.Container {
	return &pod.Containers[max(slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "manager" }), 0)]
}

// Listed returns the names in the manager's variable, which overrides may replace. It fails if the list is set in another way.
func Listed(pod *corev1.PodSpec, overrides ...corev1.EnvVar) (names []string, err error) {
	container := ManagerContainer(pod)
	isFlag := func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "--modules" || name == "-modules"
	}
	if slices.ContainsFunc(slices.Concat(container.Command, container.Args), isFlag) {
		return nil, errors.New("the manager runs with --modules, which outranks " + EnvVar + "; remove the flag from its Deployment")
	}
	for _, variable := range slices.Concat(container.Env, overrides) {
		if variable.Name != EnvVar {
			continue
		}
		if variable.ValueFrom != nil {
			return nil, errors.New("the manager's " + EnvVar + " has a valueFrom; change it at its source, or give it a plain value")
		}
		names = Split(variable.Value)
	}
	return names, nil
}
