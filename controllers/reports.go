package controllers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nearside-operator/nearside/internal/deployer"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/manifests"
)

// summaryAttribute exists only in the manager's cache, where it stands for the rest of the object.
const summaryAttribute = "summary"

// report is the little that the operator needs of a NodeResourceTopology. It does not change
// when pods come and go.
type report struct {
	Config  numa.Config `json:"config"`
	Inexact string      `json:"inexact,omitempty"`
	// Opaque says that Config is not known: the object is another exporter's, or malformed.
	Opaque bool `json:"opaque,omitempty"`

	object *nrtv1alpha2.NodeResourceTopology
}

func summarize(nrt *nrtv1alpha2.NodeResourceTopology) report {
	summary := report{object: nrt}
	if len(nrt.Zones) == 0 && len(nrt.Attributes) == 1 && nrt.Attributes[0].Name == summaryAttribute &&
		json.Unmarshal([]byte(nrt.Attributes[0].Value), &summary) == nil {
		return summary
	}
	if decoded, err := numa.Decode(nrt); err != nil {
		summary.Opaque, summary.Inexact = true, "the report is unreadable"
	} else {
		summary.Config, summary.Inexact, summary.Opaque = decoded.Config, decoded.Inexact, decoded.Foreign
	}
	return summary
}

func listReports(ctx context.Context, cli client.Reader) (map[string]report, error) {
	var list nrtv1alpha2.NodeResourceTopologyList
	if err := cli.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeResourceTopologies: %w", err)
	}
	reports := make(map[string]report, len(list.Items))
	for i := range list.Items {
		reports[list.Items[i].Name] = summarize(&list.Items[i])
	}
	return reports, nil
}

// reportAPIServed reports whether NodeResourceTopologies can be read, and watches them if so.
func (r *NUMAResourcesOperatorReconciler) reportAPIServed(ctx context.Context) (bool, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	found, err := getLiving(ctx, r, manifests.NRTDefinitionName, crd)
	if !found || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) || !apihelpers.HasServedCRDVersion(crd, "v1alpha2") {
		return false, err
	}
	if r.watchReports != nil {
		if err := r.watchReports(); err != nil {
			return false, fmt.Errorf("watching NodeResourceTopologies: %w", err)
		}
		r.watchReports = nil
	}
	return true, nil
}

func deferredReportWatch(mgr ctrl.Manager, c controller.Controller, wake handler.EventHandler) func() error {
	return func() error {
		return c.Watch(source.Kind[client.Object](mgr.GetCache(), &nrtv1alpha2.NodeResourceTopology{}, wake, summaryChanged))
	}
}

// withdrawReports deletes our reports of nodes that are gone, paused or in no group. It waits
// until the node's exporter has stopped, which would only publish again.
func (r *NUMAResourcesOperatorReconciler) withdrawReports(ctx context.Context, f *fleet) error {
	keep := map[string]bool{}
	for i := range f.nodes {
		name := f.nodes[i].Name
		keep[name] = slices.ContainsFunc(f.exporters[name], publishes)
	}
	for _, p := range f.pools {
		for _, node := range p.nodes {
			keep[node.Name] = keep[node.Name] || !p.paused()
		}
	}
	var errs []error
	for node, report := range f.reports {
		if !keep[node] && deployer.Managed.AsSelector().Matches(labels.Set(report.object.Labels)) {
			errs = append(errs, r.Helper.Delete(ctx, report.object))
		}
	}
	return errors.Join(errs...)
}

func publishes(exporter *corev1.Pod) bool {
	return exporter.DeletionTimestamp == nil && exporter.Labels[manifests.PausedLabel] == ""
}

// withdrawAllReports cleans up after the resource. The garbage collector does the rest.
func (r *NUMAResourcesOperatorReconciler) withdrawAllReports(ctx context.Context) error {
	if served, err := r.reportAPIServed(ctx); !served {
		return err
	}
	nodes, err := listNodes(ctx, r)
	if err != nil {
		return err
	}
	f, err := r.observeExporters(ctx, &layout{nodes: nodes})
	if err != nil {
		return err
	}
	return r.withdrawReports(ctx, f)
}
