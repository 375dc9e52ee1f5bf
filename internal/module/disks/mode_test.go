package disks_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
)

var _ = Describe("A DiskConfig whose claims are of two modes", func() {
	check := func(mode v1.AvailabilityMode, oldestFirst ...v1.AvailabilityMode) error {
		var claims []corev1.PersistentVolumeClaim
		for i, made := range oldestFirst {
			claims = append(claims, corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint(disks.NamePrefix, i), CreationTimestamp: metav1.Unix(int64(1000+i), 0),
				Annotations: map[string]string{disks.ModeAnnotation: string(made)},
			}})
		}
		return disks.CheckMode(&v1.DiskConfig{Spec: v1.DiskConfigSpec{AvailabilityMode: mode}}, claims)
	}

	It("cannot fall back to the default mode because an earlier pod has left a claim", func() {
		Expect(check(v1.ReadWriteOrdinal, v1.ReadWriteOnce, v1.ReadWriteOrdinal)).To(Succeed())
		Expect(check(v1.ReadWriteOnce, v1.ReadWriteOnce, v1.ReadWriteOrdinal)).To(MatchError(ContainSubstring("were made in mode ReadWriteOrdinal")))
	})

	It("stays in the default mode if its latest pods have that", func() {
		Expect(check(v1.ReadWriteOnce, v1.ReadWriteOrdinal, v1.ReadWriteOnce)).To(Succeed())
	})
})
