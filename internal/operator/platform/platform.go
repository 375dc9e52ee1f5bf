// Package platform finds out what kind of cluster the manager runs in.
package platform

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Platform is a Kubernetes distribution, as far as node groups are concerned.
type Platform string

// The supported platforms.
const (
	Kubernetes Platform = "Kubernetes"
	OpenShift  Platform = "OpenShift"
	HyperShift Platform = "HyperShift"
)

// Parse reads a platform's name, in any case.
func Parse(name string) (Platform, error) {
	for _, p := range []Platform{Kubernetes, OpenShift, HyperShift} {
		if strings.EqualFold(name, string(p)) {
			return p, nil
		}
	}
	return "", fmt.Errorf("unknown platform %q; use kubernetes, openshift or hypershift", name)
}

// IsOpenShiftFamily reports whether the platform has SCCs, a service CA and a TLS profile.
func (p Platform) IsOpenShiftFamily() bool { return p == OpenShift || p == HyperShift }

// The minor versions of Kubernetes 1 that this release is tested with. The newest is the one
// that the scheduler is built from, and the oldest is as far back as that can emulate.
const (
	OldestTestedMinor = 34
	NewestTestedMinor = 37
)

// Cluster is what the manager must know before it starts its controllers.
type Cluster struct {
	Platform Platform
	// Version is the platform's own version, such as 4.20.3. It is empty when unknown.
	Version string
	// Minor is the minor version of Kubernetes that the API server serves.
	Minor uint
	// APIPort is the port on which the manager reaches the API server.
	APIPort int32
	TLS     TLSProfile

	// ValidatingPolicies and MutatingPolicies say which admission policy kinds are served at v1.
	ValidatingPolicies, MutatingPolicies bool
	// Monitoring says that ServiceMonitor and PrometheusRule are served.
	Monitoring bool
}

// KubeletListsOnlyActivePods reports whether the platform's kubelet is known to leave ended
// pods out of its pod-resources API.
func (c Cluster) KubeletListsOnlyActivePods() bool {
	v, err := version.ParseGeneric(c.Version)
	return c.Platform.IsOpenShiftFamily() && err == nil && v.AtLeast(version.MajorMinor(4, 20))
}
