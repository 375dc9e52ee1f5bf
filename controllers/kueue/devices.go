package kueue

import (
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/kueue"
	"github.com/nearside-operator/nearside/internal/placement"
)

// watchDRA registers the informers of the kinds that the cluster serves. The manager restarts after an upgrade.
func (o *observer) watchDRA(ctx context.Context, mgr ctrl.Manager) (err error) {
	o.servesDRA, err = watchIfServed(ctx, mgr,
		&resourcev1.DeviceClass{}, &resourcev1.ResourceSlice{}, &resourcev1.ResourceClaim{}, &resourcev1.ResourceClaimTemplate{})
	if err != nil {
		return err
	}
	o.servesTaintRules, err = watchIfServed(ctx, mgr, &resourcev1.DeviceTaintRule{})
	return err
}

func watchIfServed(ctx context.Context, mgr ctrl.Manager, kinds ...client.Object) (served bool, err error) {
	for _, kind := range kinds {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); meta.IsNoMatchError(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// addDRA comes after the pods have been read, so that the claims of each bound pod are seen as allocated.
func (o *observer) addDRA(ctx context.Context, objects *kueue.Objects) error {
	if !o.servesDRA {
		return nil
	}
	var (
		published resourcev1.ResourceSliceList
		claims    resourcev1.ResourceClaimList
		templates resourcev1.ResourceClaimTemplateList
		rules     resourcev1.DeviceTaintRuleList
	)
	lists := []client.ObjectList{&published, &claims, &templates}
	if o.servesTaintRules {
		lists = append(lists, &rules)
	}
	for _, list := range lists {
		if err := o.cache.List(ctx, list); err != nil {
			return err
		}
	}
	objects.DRA = &placement.DRA{Slices: published.Items, Classes: objects.DeviceClasses, Claims: claims.Items, Templates: templates.Items, TaintRules: rules.Items}
	objects.Steer = o.env.Steer
	return nil
}
