package toggle

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/kueue"
	kueueapi "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
)

func kueueExtension() Extension {
	return Extension{AddToScheme: kueueapi.AddToScheme, Plan: func(ctx context.Context, c client.Reader, t Target) ([]Step, error) {
		if t.On || !t.WasOn {
			return nil, nil
		}
		return nil, checkKueueUnused(ctx, c)
	}}
}

// checkKueueUnused fails while an AdmissionCheck needs the module. Once that is off it has no
// right to mark the check inactive, so jobs would take quota and wait for an answer for good.
func checkKueueUnused(ctx context.Context, c client.Reader) error {
	var checks kueueapi.AdmissionCheckList
	if err := c.List(ctx, &checks); err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("looking for AdmissionChecks that need module kueue: %w", err)
	}
	for _, check := range checks.Items {
		if check.Spec.ControllerName == kueue.ControllerName {
			return fmt.Errorf("module kueue answers AdmissionCheck %s, so the jobs of its queues would wait for good; "+
				"take it out of each ClusterQueue's admissionChecksStrategy, delete it, and try again", check.Name)
		}
	}
	return nil
}
