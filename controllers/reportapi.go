package controllers

import (
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/manifests"
)

// ensureReportAPI installs the NodeResourceTopology CRD, unless another tool keeps one that will do.
// It has no owner: other consumers may outlive us.
func (r *NUMAResourcesOperatorReconciler) ensureReportAPI(ctx context.Context, nro *v1.NUMAResourcesOperator) error {
	live := &apiextensionsv1.CustomResourceDefinition{}
	found, err := getLiving(ctx, r, manifests.NRTDefinitionName, live)
	if err != nil {
		return err
	}
	provided := v1.ClusterProvidesNRT.On(nro.Annotations)
	anothers := found && holdsReports(live) && deployer.KeptByAnother(live)
	if !provided && !anothers {
		if err := r.Helper.Apply(ctx, nil, r.APIManifests.Definition()); err != nil {
			return err
		}
	}
	switch served, err := r.reportAPIServed(ctx); {
	case served || err != nil:
		return err
	case provided:
		return condition.Waiting(v1.ReasonWaitingForNRTAPI, "CRD %s does not serve v1alpha2; install it, or remove the annotation %s",
			manifests.NRTDefinitionName, v1.ClusterProvidesNRT.Key)
	default:
		return condition.Waiting(v1.ReasonWaitingForNRTAPI, "CRD %s is not established yet", manifests.NRTDefinitionName)
	}
}

// holdsReports reports whether a CRD serves v1alpha2, and stores the attributes that older versions would prune.
func holdsReports(crd *apiextensionsv1.CustomResourceDefinition) bool {
	for _, version := range crd.Spec.Versions {
		if !version.Storage && version.Name != "v1alpha2" {
			continue
		}
		schema := version.Schema.OpenAPIV3Schema // the API server requires one
		if _, known := schema.Properties["attributes"]; !known && !ptr.Deref(schema.XPreserveUnknownFields, false) {
			return false
		}
	}
	return apihelpers.HasServedCRDVersion(crd, "v1alpha2")
}
