// Package disks decides which claims a pod gets, and when and how far a claim grows.
// It has no client and no clock.
//
// A family is a first claim, with index 0, and the claims that were added to it.
package disks

import (
	"hash/fnv"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// The labels of a claim.
const (
	// ConfigLabel names its DiskConfig.
	ConfigLabel = "discoblocks"
	// ParentLabel names the first claim of the family. The first claim has none.
	ParentLabel = "discoblocks-parent"
	// IndexLabel holds its place in the family. The first claim has none.
	IndexLabel = "discoblocks-index"
)

const (
	// NamePrefix begins the name of every claim and volume.
	NamePrefix = "discoblocks-"
	// FinalizerPrefix begins the finalizers that stored claims and classes may have.
	FinalizerPrefix = "discoblocks.io/"
	// FamilyPrefix and the name of a DiskConfig make the annotation that names a pod's first claim.
	FamilyPrefix = "disks.nearside.dev/"
	// HolderLabel marks a holder pod, and has the UID of the pod for which it holds a disk.
	HolderLabel = "nearside.dev/holder-for"
)

// shortHash is the hash in the names that Discoblocks gave, which must be found again.
func shortHash(text string) string {
	hash := fnv.New32a()
	hash.Write([]byte(text))
	return strconv.FormatUint(uint64(hash.Sum32()), 10)
}

// longHash is for all other names. At 32 bits, two of some thousand pods might share a disk.
func longHash(text string) string {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return strconv.FormatUint(hash.Sum64(), 10)
}

// hasShortHash reports whether a claim's name could begin with a shortHash, which a longHash all but never is.
func hasShortHash(claim string) bool {
	hash, _, _ := strings.Cut(strings.TrimPrefix(claim, NamePrefix), "-")
	_, err := strconv.ParseUint(hash, 10, 32)
	return err == nil
}

func claimSuffix(config *v1.DiskConfig) string {
	return "-" + shortHash(config.Name) + "-" + shortHash(config.Namespace)
}

func claimName(config *v1.DiskConfig, hash string) string {
	return NamePrefix + hash + claimSuffix(config)
}

// NamesClaim reports whether config could have given a claim this name.
func NamesClaim(config *v1.DiskConfig, name string) bool {
	return strings.HasPrefix(name, NamePrefix) && strings.HasSuffix(name, claimSuffix(config)) && len(validation.IsDNS1123Label(name)) == 0
}

// HolderName names the pod that has a claim mounted on behalf of a running pod.
func HolderName(pod types.UID, claim string) string {
	return NamePrefix + "holder-" + longHash(string(pod)+"/"+claim)
}

// MountPath is where the disk with this index is mounted.
func MountPath(config *v1.DiskConfig, index int) string {
	pattern := strings.ReplaceAll(config.Spec.MountPointPattern, "<name>", config.Name)
	if !strings.Contains(pattern, "%d") && index > 0 {
		pattern += "-%d"
	}
	return path.Clean(strings.Replace(pattern, "%d", strconv.Itoa(index), 1))
}

// AnchorName names the volume beneath which disks are added to a running pod.
// DiskConfigs with one parent directory share it.
func AnchorName(config *v1.DiskConfig) string {
	return NamePrefix + "anchor-" + longHash(anchorPath(config))
}

func anchorPath(config *v1.DiskConfig) string { return path.Dir(MountPath(config, 0)) }
