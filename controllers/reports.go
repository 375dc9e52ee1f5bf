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
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/wellknown"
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

func summarize(topology *numa.Topology) report {
	summary := report{object: &topology.NodeResourceTopology}
	if len(topology.Zones) == 0 && len(topology.Attributes) == 1 && topology.Attributes[0].Name == summaryAttribute &&
		json.Unmarshal([]byte(topology.Attributes[0].Value), &summary) == nil {
		return summary
	}
	if decoded, err := topology.Report(); err != nil {
		summary.Opaque, summary.Inexact = true, fmt.Sprintf("the report is unreadable (%v)", err)
	} else {
		summary.Config, summary.Inexact, summary.Opaque = decoded.Config, decoded.Inexact, decoded.Foreign
	}
	return summary
}

// shrinkReport keeps only the summary of a report in the cache.
func shrinkReport(in any) (any, error) {
	topology, ok := in.(*numa.Topology)
	if !ok {
		return in, nil
	}
	summary, err := json.Marshal(summarize(topology))
	return &numa.Topology{NodeResourceTopology: nrtv1alpha2.NodeResourceTopology{
		ObjectMeta: identity(topology),
		Attributes: nrtv1alpha2.AttributeList{{Name: summaryAttribute, Value: string(summary)}},
	}}, err
}

func listReports(ctx context.Context, r *NUMAResourcesOperatorReconciler) (map[string]report, error) {
	topologies, err := r.listTopologies(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing NodeResourceTopologies: %w", err)
	}
	reports := make(map[string]report, len(topologies))
	for i := range topologies {
		reports[topologies[i].Name] = summarize(&topologies[i])
	}
	return reports, nil
}

func (r *NUMAResourcesOperatorReconciler) listTopologies(ctx context.Context) ([]numa.Topology, error) {
	var list numa.TopologyList
	if r.reports != nil {
		err := r.reports.List(ctx, &list, client.UnsafeDisableDeepCopy)
		return list.Items, err
	}
	// A reconciler without a manager has only its caller's client, which knows the standard type.
	var standard nrtv1alpha2.NodeResourceTopologyList
	err := r.List(ctx, &standard)
	for _, item := range standard.Items {
		list.Items = append(list.Items, numa.Topology{NodeResourceTopology: item})
	}
	return list.Items, err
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

// reportCache has its own scheme, in which the kind is a numa.Topology, so that one bad report cannot stall it.
type reportCache struct{ cache.Cache }

// GetCache makes the manager start the cache before any controller.
func (c reportCache) GetCache() cache.Cache { return c.Cache }

// setUpReports adds the cache of reports to the manager, and prepares the watch that reportAPIServed starts.
func (r *NUMAResourcesOperatorReconciler) setUpReports(mgr ctrl.Manager, c controller.Controller, wake handler.EventHandler) error {
	scheme := runtime.NewScheme()
	if err := numa.AddToScheme(scheme); err != nil {
		return err
	}
	reports, err := cache.New(mgr.GetConfig(), cache.Options{
		Scheme: scheme, HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper(), DefaultTransform: shrinkReport,
	})
	if err != nil {
		return fmt.Errorf("creating the cache of NodeResourceTopologies: %w", err)
	}
	r.reports = reports
	r.watchReports = func() error {
		return c.Watch(source.Kind[client.Object](reports, &numa.Topology{}, wake, summaryChanged))
	}
	return mgr.Add(reportCache{reports})
}

// withdrawReports deletes our reports of nodes that are gone, paused or in no group. It waits
// until the node's exporter has stopped, which would only publish again.
func (r *NUMAResourcesOperatorReconciler) withdrawReports(ctx context.Context, seen *observation) error {
	keep := map[string]bool{}
	for i := range seen.nodes {
		name := seen.nodes[i].Name
		keep[name] = slices.ContainsFunc(seen.exporters[name], publishes)
	}
	for _, p := range seen.pools {
		for _, node := range p.nodes {
			keep[node.Name] = keep[node.Name] || !p.paused()
		}
	}
	var errs []error
	for node, report := range seen.reports {
		if !keep[node] && deployer.Managed.AsSelector().Matches(labels.Set(report.object.Labels)) {
			errs = append(errs, r.Helper.Delete(ctx, report.object))
		}
	}
	return errors.Join(errs...)
}

func publishes(exporter *corev1.Pod) bool {
	return exporter.DeletionTimestamp == nil && exporter.Labels[wellknown.PausedLabel] == ""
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
	seen, err := r.observeExporters(ctx, &layout{nodes: nodes})
	if err != nil {
		return err
	}
	return r.withdrawReports(ctx, seen)
}
