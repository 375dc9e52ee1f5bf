package cache

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
)

// reportObject is all that is kept of a NodeResourceTopology. It is immutable.
type reportObject struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	report *ledger.Report
}

func (o *reportObject) DeepCopyObject() runtime.Object {
	clone := *o
	return &clone
}

func compact(topology *numa.Topology) *reportObject {
	report := ledger.ReadReport(topology)
	report.Source = nil
	return &reportObject{ObjectMeta: metav1.ObjectMeta{Name: topology.Name, ResourceVersion: topology.ResourceVersion}, report: report}
}

func newReportInformer(client rest.Interface) toolscache.SharedIndexInformer {
	source := reportSource{client}
	return toolscache.NewSharedIndexInformerWithOptions(NewOptionalAPI(source.list, source.watch), &reportObject{},
		toolscache.SharedIndexInformerOptions{ObjectDescription: "NodeResourceTopology"})
}

type reportHandler struct{ *Cache }

func (h reportHandler) OnAdd(obj any, _ bool) {
	o := obj.(*reportObject)
	if o.report.Err != nil {
		klog.Background().Error(o.report.Err, "Cannot read a NodeResourceTopology; its node takes no aligned pods", "node", o.Name)
	}
	h.SetReport(o.Name, o.report)
}

func (h reportHandler) OnUpdate(_, obj any) { h.OnAdd(obj, false) }

func (h reportHandler) OnDelete(obj any) { h.SetReport(lastState[*reportObject](obj).Name, nil) }
