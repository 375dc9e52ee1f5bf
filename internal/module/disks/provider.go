package disks

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// changeLimit is the limit that a provider sets on changes to one disk.
type changeLimit struct {
	perDay int32
	// settling is how long the provider may refuse the next change after it has reported one as done.
	settling time.Duration
}

// settled is the latest that the provider may be done with these changes, each of which waits for the one before.
func (p changeLimit) settled(changes []time.Time) (done time.Time) {
	for _, change := range changes {
		done = later(done, change).Add(p.settling)
	}
	return done
}

// ebs goes on optimizing a volume for up to six hours after its driver has reported the new size.
var ebs = changeLimit{perDay: 4, settling: 6 * time.Hour}

// changeLimits has the known limits, by provisioner.
var changeLimits = map[string]changeLimit{"ebs.csi.aws.com": ebs, "ebs.csi.eks.amazonaws.com": ebs, "kubernetes.io/aws-ebs": ebs}

// azureBoundary is the size that most Azure disks cannot pass while they are attached.
const azureBoundary = 4 << 40

// Boundary is the size that the disks of a class cannot grow past while they are in use, or 0.
func Boundary(class *storagev1.StorageClass) int64 {
	if class.Provisioner != "disk.csi.azure.com" && class.Provisioner != "kubernetes.io/azure-disk" {
		return 0
	}
	for key, value := range class.Parameters {
		isSKU := strings.EqualFold(key, "skuName") || strings.EqualFold(key, "storageAccountType")
		if isSKU && (strings.EqualFold(value, "PremiumV2_LRS") || strings.EqualFold(value, "UltraSSD_LRS")) {
			return 0
		}
	}
	return azureBoundary
}

// CheckClaimClass returns why Kubernetes would refuse to grow a claim that may need it.
// Class is the claim's own, or nil if that does not exist.
func CheckClaimClass(policy *v1.Policy, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	name := volume.GetPersistentVolumeClaimClass(claim)
	switch {
	case policy.Pause || policy.RecommendOnly || claim.Status.Capacity.Storage().Value() >= maximum(policy):
		return nil
	case name == "":
		return errors.New("it has no StorageClass, so it cannot grow; move its data to a claim that has one")
	case class == nil:
		return fmt.Errorf("its StorageClass %s does not exist, so it cannot grow; create that again, with allowVolumeExpansion", name)
	case !ptr.Deref(class.AllowVolumeExpansion, false):
		return fmt.Errorf("its StorageClass %s does not allow it to grow; set allowVolumeExpansion there", name)
	}
	return nil
}
