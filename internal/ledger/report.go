package ledger

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// Report is what the ledger needs of a node's report.
type Report struct {
	// Err says why the report cannot be read. No other field is set then.
	Err   error
	State *numa.Node
	// Pods are those that State accounts for.
	Pods []types.UID
	// Foreign marks a report that names no pod. At best it has a fingerprint.
	Foreign                        bool
	Fingerprint, FingerprintMethod string
	// NeedsExporter marks a report of our exporter, which is current only while the exporter's pod is ready.
	NeedsExporter bool

	// Resources are those that the kubelet accounts for by zone.
	Resources []corev1.ResourceName
	// Scope is that of the Topology Manager. Empty means the default.
	Scope numa.Scope
	// Source is the whole report. The ledger does not read it, so a caller may drop it to save memory.
	Source *numa.Report
}

// ReadReport decodes a NodeResourceTopology.
func ReadReport(topology *numa.Topology) *Report {
	source, err := topology.Report()
	if err != nil {
		return &Report{Err: err}
	}
	r := NewReport(source)
	r.NeedsExporter = r.Err == nil && topology.Labels[wellknown.ManagedByLabel] == wellknown.ManagedBy
	return r
}

// NewReport compiles a report that is taken on trust, with no exporter behind it.
func NewReport(source *numa.Report) *Report {
	state, err := numa.NewNode(source)
	if err != nil {
		return &Report{Err: err}
	}
	r := &Report{State: state, Foreign: source.Foreign, Resources: state.Resources(), Scope: source.Config.TopologyScope, Source: source}
	if source.Foreign {
		r.Fingerprint, r.FingerprintMethod = source.Fingerprint, source.FingerprintMethod
		return r
	}
	for i := range source.Pods {
		if holding := &source.Pods[i]; !holding.Ended {
			r.Pods = append(r.Pods, holding.UID)
		}
	}
	return r
}
