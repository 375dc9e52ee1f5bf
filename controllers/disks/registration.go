package disks

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/webhook"
)

const (
	// webhookName names both webhook configurations, and the admission policy and its binding.
	webhookName = "nearside-disks"
	podPath     = "/mutate-v1-pod"
	configPath  = "/validate-discoblocks-ondat-io-v1-diskconfig"
)

// entry is one podSelector, and the namespaces in which some DiskConfig has it.
type entry struct {
	labels     map[string]string
	namespaces []string
}

// podWebhooks fail open, so that they block no pod once a DiskConfig is gone. Until then podPolicy refuses a pod that they miss.
func (i *installation) podWebhooks(entries map[string]*entry, bundle []byte) *registrationv1.MutatingWebhookConfiguration {
	configuration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: webhookName}}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		configuration.Webhooks = append(configuration.Webhooks, registrationv1.MutatingWebhook{
			Name:         fmt.Sprintf("pods-%.8x.disks.nearside.dev", sha256.Sum256([]byte(key))),
			ClientConfig: i.endpoint.ClientConfig(podPath, bundle),
			Rules:        webhook.Rules(corev1.SchemeGroupVersion.WithResource("pods"), registrationv1.Create),
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
				Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: slices.Sorted(slices.Values(entries[key].namespaces)),
			}}},
			ObjectSelector: exceptHolders(entries[key].labels),
			FailurePolicy:  new(registrationv1.Ignore), SideEffects: new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		})
	}
	return configuration
}

// exceptHolders selects the pods that have these labels and hold no disk for another.
func exceptHolders(labels map[string]string) *metav1.LabelSelector {
	return &metav1.LabelSelector{
		MatchLabels:      labels,
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: disks.HolderLabel, Operator: metav1.LabelSelectorOpDoesNotExist}},
	}
}

// configWebhook fails open: what it would have refused is reported in status instead.
func (i *installation) configWebhook(bundle []byte) *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: webhookName},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:          "diskconfigs.disks.nearside.dev",
			ClientConfig:  i.endpoint.ClientConfig(configPath, bundle),
			Rules:         webhook.Rules(v1.GroupVersion.WithResource("diskconfigs"), registrationv1.Create, registrationv1.Update),
			FailurePolicy: new(registrationv1.Ignore), SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}
