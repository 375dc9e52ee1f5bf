package tuning

import "k8s.io/klog/v2"

// LightenLogging stops kube-scheduler from making a logger for every node that it tries, unless it is being debugged.
// The ContextualLogging gate would do that too, but it selects a slower logger. Applying the logging flags undoes this call.
func LightenLogging() {
	if !klog.V(4).Enabled() {
		klog.EnableContextualLogging(false)
	}
}
