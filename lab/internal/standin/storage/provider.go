package storage

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// Provisioner is the name of the stand-in provider.
const Provisioner = "stand-in.lab.nearside.dev"

// bytesPerInode is ext4's usual ratio.
const bytesPerInode = 16 << 10

// Class returns an expandable class of the provider.
func Class(name string) *storagev1.StorageClass {
	return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: Provisioner, AllowVolumeExpansion: new(true)}
}

// Volume is what is on a claim's volume, and how it behaves.
type Volume struct {
	Used, Inodes int64
	// Frozen has the provider ignore requests for more.
	Frozen bool
	// Distort, if set, alters each sample.
	Distort func(*stats.FsStats)
}

// Change alters the volume of a claim.
func (s *StandIn) Change(claim *corev1.PersistentVolumeClaim, change func(*Volume)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.volumes[claim.UID] == nil {
		s.volumes[claim.UID] = &Volume{}
	}
	change(s.volumes[claim.UID])
}

func (s *StandIn) volume(claim *corev1.PersistentVolumeClaim) (v Volume) {
	s.Change(claim, func(current *Volume) { v = *current })
	return v
}

// Space is how many bytes the volume of a claim holds. A filesystem is a little smaller than its volume.
func Space(claim *corev1.PersistentVolumeClaim) int64 {
	return claim.Status.Capacity.Storage().Value() / 100 * 97
}

func (s *StandIn) sample(claim *corev1.PersistentVolumeClaim) stats.FsStats {
	v, size := s.volume(claim), Space(claim)
	inodes := size / bytesPerInode
	count := func(n int64) *uint64 { return new(uint64(max(n, 0))) }
	sample := stats.FsStats{
		Time: metav1.NewTime(time.Now()), CapacityBytes: count(size), UsedBytes: count(min(v.Used, size)), AvailableBytes: count(size - v.Used),
		Inodes: count(inodes), InodesUsed: count(min(v.Inodes, inodes)), InodesFree: count(inodes - v.Inodes),
	}
	if v.Distort != nil {
		v.Distort(&sample)
	}
	return sample
}

// provide makes a claim's volume when the binder asks for it, and grows it when the claim does.
func (s *StandIn) provide(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Annotations[volume.AnnStorageProvisioner] != Provisioner || claim.DeletionTimestamp != nil {
		return nil
	}
	core := s.cluster.Clientset.CoreV1()
	if claim.Spec.VolumeName == "" {
		_, err := core.PersistentVolumes().Create(ctx, volumeFor(claim), metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	}
	if claim.Status.Phase != corev1.ClaimBound || claim.Spec.Resources.Requests.Storage().Cmp(*claim.Status.Capacity.Storage()) <= 0 {
		return nil
	}
	if s.volume(claim).Frozen {
		return errLater
	}
	claim.Status.Capacity = claim.Spec.Resources.Requests
	_, err := core.PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

func volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	owner := &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef:               owner,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Provisioner, VolumeHandle: name}},
		},
	}
}
