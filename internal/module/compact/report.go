package compact

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Report is a node's report, compiled when it changes and not each time that it is read.
type Report struct {
	metav1.ObjectMeta
	content *ledger.Report
}

// NewReport compiles a NodeResourceTopology.
func NewReport(topology *numa.Topology) *Report {
	return &Report{ObjectMeta: metav1.ObjectMeta{Name: topology.Name, ResourceVersion: topology.ResourceVersion}, content: ledger.ReadReport(topology)}
}

// ByNode takes the items of a store of [Report]s.
func ByNode(items []any) map[string]*ledger.Report {
	reports := make(map[string]*ledger.Report, len(items))
	for _, item := range items {
		r := item.(*Report)
		reports[r.Name] = r.content
	}
	return reports
}
