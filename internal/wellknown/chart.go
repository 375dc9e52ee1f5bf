package wellknown

import "strings"

// The Helm chart puts these on the manager's Deployment and on the two custom resources.
const (
	// ChartLabel has the chart's name and version.
	ChartLabel = "helm.sh/chart"
	// ReleaseLabel has the name of the release.
	ReleaseLabel = "app.kubernetes.io/instance"
)

// FromChart reports whether an object with these labels is from Nearside's chart.
// Helm's own annotations would not tell, since OLM v1 sets them too, and a tool that only renders the chart does not.
func FromChart(labels map[string]string) bool {
	return strings.HasPrefix(labels[ChartLabel], "nearside-")
}
