package disks

import (
	"fmt"

	storagev1 "k8s.io/api/storage/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// maxSelectorLabels bounds what one DiskConfig adds to the registration of the webhook.
const maxSelectorLabels = 16

// CheckSelection returns why config can be given no pods or claims. The CRD's rules cannot afford these checks.
func CheckSelection(config *v1.DiskConfig, operatorNamespace string) error {
	spec := field.NewPath("spec")
	if OnlyGrows(config) {
		return metavalidation.ValidateLabelSelector(config.Spec.ClaimSelector,
			metavalidation.LabelSelectorValidationOptions{}, spec.Child("claimSelector")).ToAggregate()
	}
	faults := metavalidation.ValidateLabelSelector(config.Spec.NodeSelector, metavalidation.LabelSelectorValidationOptions{}, spec.Child("nodeSelector"))
	if n := len(config.Spec.PodSelector); n > maxSelectorLabels {
		faults = append(faults, field.TooMany(spec.Child("podSelector"), n, maxSelectorLabels))
	} else {
		faults = append(faults, metavalidation.ValidateLabels(config.Spec.PodSelector, spec.Child("podSelector"))...)
	}
	if config.Namespace == operatorNamespace {
		faults = append(faults, field.Forbidden(field.NewPath("metadata", "namespace"),
			"the operator could not start while it had to admit its own pods; use another namespace"))
	}
	return faults.ToAggregate()
}

// CheckClass returns an error if config would grow a disk and class does not allow that.
func CheckClass(config *v1.DiskConfig, class *storagev1.StorageClass) error {
	policy := &config.Spec.Policy
	if ptr.Deref(class.AllowVolumeExpansion, false) || policy.Pause || policy.RecommendOnly || maximum(policy) <= config.Spec.Capacity.Value() {
		return nil
	}
	return fmt.Errorf("StorageClass %s does not allow disks to grow; set its allowVolumeExpansion, or set policy.maximumCapacityOfDisk to the capacity",
		class.Name)
}

// CheckStep returns an error for a step that the CRD refuses, but that Discoblocks may have stored.
func CheckStep(policy *v1.Policy) error {
	if policy.ExtendCapacity.Value() < mebibyte {
		return fmt.Errorf("policy.extendCapacity is %s, so no disk grows; make it at least 1Mi", &policy.ExtendCapacity)
	}
	return nil
}
