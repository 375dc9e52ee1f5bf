package snapshot

import (
	"encoding/json"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	disksv1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// The names of what the disks module registers.
const (
	DisksName          = "nearside-disks"
	DisksHotAddBinding = "nearside-module-disks-hot-add"
	DisksJobLabel      = "nearside.dev/disks-for"
	DisksFinalizer     = "discoblocks.io/"
)

// The resources without which it is not known whether the disks module runs.
const (
	ResourceDeployments = "deployments"
	ResourceDiskConfigs = "diskconfigs"
)

// Disks is what the disks module has in the cluster. Objects are named as NAME or NAMESPACE/NAME.
type Disks struct {
	// On says that a manager is available and has the module turned on.
	On bool `json:"on,omitempty"`
	// Halted says that a DiskConfig's conditions show the module as not running.
	Halted bool `json:"halted,omitempty"`
	// Served and Unserved are the DiskConfigs, by whether the module has taken them on.
	Served   []string `json:"served,omitempty"`
	Unserved []string `json:"unserved,omitempty"`

	Webhook            bool `json:"webhook,omitempty"`
	WebhookFailsClosed bool `json:"webhookFailsClosed,omitempty"`
	Policy             bool `json:"policy,omitempty"`
	HotAddAllowed      bool `json:"hotAddAllowed,omitempty"`
	// Jobs are those of hot adds.
	Jobs []string `json:"jobs,omitempty"`
	// HeldClaims and HeldClasses have a finalizer that only the module, or Discoblocks, removes.
	HeldClaims  []string `json:"heldClaims,omitempty"`
	HeldClasses []string `json:"heldClasses,omitempty"`
}

// Each source writes fields of its own, since they are read side by side.
func disksSources(d *Disks) []source {
	const admission, named = "admissionregistration.k8s.io/v1", metav1.ObjectNameField + "="
	sources := []source{
		{api: "apps/v1", resource: ResourceDeployments, fields: named + wellknown.ManagerName, keep: each(d.noteManager)},
		{api: disksv1.GroupVersion.String(), resource: ResourceDiskConfigs, optional: true, keep: each(d.noteConfig)},
		{api: admission, resource: "mutatingwebhookconfigurations", fields: named + DisksName, keep: each(d.noteWebhook)},
		{api: admission, resource: "validatingadmissionpolicybindings", optional: true, fields: named + DisksName, keep: found(&d.Policy)},
		{api: "rbac.authorization.k8s.io/v1", resource: "clusterrolebindings", fields: named + DisksHotAddBinding, keep: found(&d.HotAddAllowed)},
		{api: "batch/v1", resource: "jobs", labels: DisksJobLabel, keep: each(func(job *metav1.PartialObjectMetadata) { d.Jobs = append(d.Jobs, fullName(job)) })},
		{api: "v1", resource: "persistentvolumeclaims", labels: "discoblocks", keep: held(&d.HeldClaims)},
		{api: "storage.k8s.io/v1", resource: "storageclasses", keep: held(&d.HeldClasses)},
	}
	for i := range sources {
		sources[i].consequence = "what the disks module has left may be missed"
	}
	return sources
}

func (d *Disks) noteManager(manager *appsv1.Deployment) {
	for _, c := range manager.Spec.Template.Spec.Containers {
		d.On = d.On || (manager.Status.AvailableReplicas > 0 && turnsDisksOn(&c))
	}
}

// turnsDisksOn takes a list that comes from another object to have the module.
func turnsDisksOn(c *corev1.Container) bool {
	hasDisks := func(list string) bool {
		return slices.Contains(strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return strings.ContainsRune("=, ", r) }), "disks")
	}
	return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Args, hasDisks) ||
		slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool {
			return v.Name == module.EnvVar && (v.ValueFrom != nil || hasDisks(v.Value))
		})
}

func (d *Disks) noteConfig(config *disksv1.DiskConfig) {
	d.Halted = d.Halted || meta.IsStatusConditionFalse(config.Status.Conditions, "ModuleRunning")
	if config.Status.Served {
		d.Served = append(d.Served, fullName(config))
	} else {
		d.Unserved = append(d.Unserved, fullName(config))
	}
}

func (d *Disks) noteWebhook(configuration *registrationv1.MutatingWebhookConfiguration) {
	d.Webhook = true
	d.WebhookFailsClosed = slices.ContainsFunc(configuration.Webhooks, func(w registrationv1.MutatingWebhook) bool {
		return w.FailurePolicy == nil || *w.FailurePolicy == registrationv1.Fail
	})
}

func found(flag *bool) func(json.RawMessage) (int, error) {
	return each(func(*metav1.PartialObjectMetadata) { *flag = true })
}

func held(names *[]string) func(json.RawMessage) (int, error) {
	return each(func(object *metav1.PartialObjectMetadata) {
		if slices.ContainsFunc(object.Finalizers, func(f string) bool { return strings.HasPrefix(f, DisksFinalizer) }) {
			*names = append(*names, fullName(object))
		}
	})
}

func fullName(object metav1.Object) string {
	return strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}
