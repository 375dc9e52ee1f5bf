package disks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const (
	// The registration is one object, so it has a budget in bytes. That is some 400 different selectors.
	registrationBudget = 1 << 20
	entryCost          = 2500
	// settleTime is how long the API servers are given to see a new registration.
	settleTime = 250 * time.Millisecond
)

var errTooManySelectors = condition.Blocked(v1.ReasonTooManySelectors,
	"the cluster's DiskConfigs already have some 400 different podSelectors, which is the limit; use the same labels in many namespaces")

// selection identifies the pods that one DiskConfig selects.
type selection struct{ namespace, labels string }

func selectionOf(config *v1.DiskConfig) selection {
	return selection{config.Namespace, labels.Set(config.Spec.PodSelector).String()}
}

// admittedConfig is a DiskConfig that was admitted, and may be about to be stored.
type admittedConfig struct {
	config *v1.DiskConfig
	until  time.Time
}

// registry has the API server send the webhook the pods that some DiskConfig selects, and no others.
type registry struct {
	*installation
	cached client.Reader
	policy *podPolicy

	mu       sync.Mutex
	admitted map[selection]admittedConfig
	covered  sets.Set[selection]
	// guarded says that the policy is applied, and that the stored DiskConfigs have status.served.
	guarded bool
}

func newRegistry(own *installation, cached client.Reader) *registry {
	return &registry{installation: own, cached: cached, policy: newPodPolicy(own.live, own.Namespace), admitted: map[selection]admittedConfig{}}
}

// serves reports whether the webhook can give config's disks to pods.
func (r *registry) serves(config *v1.DiskConfig) bool {
	return config.DeletionTimestamp == nil && !disks.OnlyGrows(config) && disks.CheckSelection(config, r.Namespace) == nil
}

// refresh applies the policy, the Service and the registration again, and renews the certificate.
func (r *registry) refresh(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.guarded = false
	return errors.Join(r.endpoint.RouteToLeader(ctx, r.live, r.install), r.publish(ctx))
}

// prune drops the selections that are no longer any DiskConfig's.
func (r *registry) prune(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.publish(ctx)
}

// cover makes sure that the pods of a stored DiskConfig reach the webhook.
func (r *registry) cover(ctx context.Context, config *v1.DiskConfig) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.admitted, selectionOf(config))
	_, err := r.include(ctx, config)
	return err
}

// coverAdmitted covers a DiskConfig before it is stored, so that a pod from the same file cannot slip past.
func (r *registry) coverAdmitted(ctx context.Context, config *v1.DiskConfig) error {
	r.mu.Lock()
	r.admitted[selectionOf(config)] = admittedConfig{config, time.Now().Add(host.UpkeepInterval)}
	changed, err := r.include(ctx, config)
	r.mu.Unlock()
	if changed {
		time.Sleep(settleTime)
	}
	return err
}

func (r *registry) include(ctx context.Context, config *v1.DiskConfig) (changed bool, err error) {
	if r.covered.Has(selectionOf(config)) {
		return false, nil
	}
	if err := r.publish(ctx); err != nil {
		return false, err
	}
	if !r.covered.Has(selectionOf(config)) {
		return false, errTooManySelectors
	}
	return true, nil
}

func (r *registry) publish(ctx context.Context) error {
	configs, err := r.selecting(ctx)
	if err != nil {
		return err
	}
	if err := r.enforcePolicy(ctx, configs); err != nil {
		return err
	}
	covered, entries := sets.New[selection](), map[string]*entry{}
	budget := registrationBudget
	for _, config := range configs {
		s := selectionOf(config)
		cost := len(s.namespace) + 3
		if entries[s.labels] == nil {
			cost += entryCost + 2*len(s.labels)
		}
		if covered.Has(s) || cost > budget {
			continue
		}
		if entries[s.labels] == nil {
			entries[s.labels] = &entry{labels: config.Spec.PodSelector}
		}
		entries[s.labels].namespaces = append(entries[s.labels].namespaces, s.namespace)
		covered.Insert(s)
		budget -= cost
	}
	return r.endpoint.Publish(func(bundle []byte) error {
		if err := r.install(ctx, r.podWebhooks(entries, bundle), r.configWebhook(bundle)); err != nil {
			return fmt.Errorf("registering the webhook: %w", err)
		}
		r.covered = covered
		return nil
	})
}

// enforcePolicy has the policy refuse pods that lack the disks of stored DiskConfigs. It runs before a webhook that fails open is registered.
func (r *registry) enforcePolicy(ctx context.Context, configs []*v1.DiskConfig) error {
	if r.guarded {
		return nil
	}
	if err := r.policy.apply(ctx); err != nil {
		return fmt.Errorf("installing the admission policy: %w", err)
	}
	for _, config := range configs {
		if config.Status.Served || config.ResourceVersion == "" {
			continue
		}
		served := config.DeepCopy()
		served.Status.Served = true
		if err := r.live.Status().Patch(ctx, served, client.MergeFrom(config)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("marking DiskConfig %s/%s as served: %w", config.Namespace, config.Name, err)
		}
	}
	r.guarded = true
	return nil
}

// selecting lists the DiskConfigs that select pods. The oldest come first, and so keep their place.
func (r *registry) selecting(ctx context.Context) ([]*v1.DiskConfig, error) {
	stored, err := configsIn(ctx, r.cached, "")
	if err != nil {
		return nil, err
	}
	var configs []*v1.DiskConfig
	for i := range stored {
		if config := &stored[i]; r.serves(config) {
			configs = append(configs, config)
		}
	}
	slices.SortFunc(configs, func(a, b *v1.DiskConfig) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	maps.DeleteFunc(r.admitted, func(_ selection, e admittedConfig) bool { return time.Now().After(e.until) })
	for _, e := range r.admitted {
		configs = append(configs, e.config)
	}
	return configs, nil
}
