package kops

import (
	"context"
	"crypto/sha256"
	"maps"
	"regexp"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

const (
	clusterFile = "cluster-completed.spec"
	versionFile = "kops-version.txt"
	groupFolder = "instancegroup/"
	apiVersion  = "kops.k8s.io/v1alpha2"
	// From this minor version of Kubernetes on, kOps leaves out the older role labels.
	firstWithoutOldRoles = 24
	// From this minor version of kOps on, kops-controller takes no labels from the state store.
	firstWithoutStoreLabels = 35
)

var (
	groupName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)
	minorVersion = regexp.MustCompile(`(?:^v?|/v)1\.(\d+)`) // a version, or the URL of a build
)

// Files is a state store.
type Files interface {
	// Read returns a file as it is now.
	Read(ctx context.Context, name string) ([]byte, error)
	// URL locates a file, for a message.
	URL(name string) string
}

// State derives labels from a cluster's files in a state store.
type State struct {
	files       Files
	clusterName string

	mu sync.Mutex
	// parsed caches each file, so that a thousand nodes do not each parse the same bytes.
	parsed map[string]parsedFile
}

type parsedFile struct {
	sum    [sha256.Size]byte
	object *object
	err    error
}

// object has what labels depend on, of a Cluster and of an InstanceGroup.
type object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		KubernetesVersion string            `json:"kubernetesVersion"`
		Kubelet           kubelet           `json:"kubelet"`
		MasterKubelet     kubelet           `json:"masterKubelet"`
		Role              string            `json:"role"`
		Manager           string            `json:"manager"`
		NodeLabels        map[string]string `json:"nodeLabels"`
	} `json:"spec"`
}

type kubelet struct {
	NodeLabels map[string]string `json:"nodeLabels"`
}

// NewState returns the state of the named cluster.
func NewState(files Files, clusterName string) *State {
	return &State{files: files, clusterName: clusterName, parsed: map[string]parsedFile{}}
}

// Labels returns the labels of the nodes of an instance group. They need not be valid.
func (s *State) Labels(ctx context.Context, name string) (map[string]string, error) {
	if !groupName.MatchString(name) {
		return nil, condition.Blocked(cloud.ReasonNoGroup,
			"the cloud gives the instance the group name %.100q, which no file can have; "+
				"set the tag %s on AWS, or the template's metadata kops-k8s-io-instance-group-name on GCE",
			name, cloud.GroupLabel)
	}
	var cluster, group *object
	var reads errgroup.Group
	reads.Go(guard.Task(func() (err error) { cluster, err = s.read(ctx, clusterFile, "Cluster"); return err }))
	reads.Go(guard.Task(func() (err error) { group, err = s.read(ctx, groupFolder+name, "InstanceGroup"); return err }))
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	if owner := cluster.Metadata.Name; owner != "" && owner != s.clusterName {
		return nil, condition.Blocked(cloud.ReasonBadFile, "%s is of cluster %.100q, not of %s; correct configBase or clusterName",
			s.files.URL(clusterFile), owner, s.clusterName)
	}
	role := roleLabels(group.Spec.Role, cluster.hasOldRoles())
	base := cluster.Spec.Kubelet
	if isControlPlane(group.Spec.Role) {
		base = cluster.Spec.MasterKubelet
	}
	labels := map[string]string{cloud.GroupLabel: name}
	for _, layer := range []map[string]string{base.NodeLabels, group.Spec.Kubelet.NodeLabels, role, group.Spec.NodeLabels} {
		maps.Copy(labels, layer)
	}
	if group.Spec.Manager == "Karpenter" {
		labels["karpenter.sh/provisioner-name"] = name
	}
	return labels, nil
}

func (s *State) read(ctx context.Context, name, kind string) (*object, error) {
	content, err := s.files.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(content)
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.parsed[name]
	if file.sum != sum {
		file.sum = sum
		file.object, file.err = parseObject(s.files.URL(name), content, kind)
		s.parsed[name] = file
	}
	return file.object, file.err
}

func parseObject(url string, content []byte, kind string) (*object, error) {
	var o object
	if _, err := decode(url, content, &o); err != nil {
		return nil, condition.Blocked(cloud.ReasonBadFile, "%.600s; mend the file", err)
	}
	// Before kOps had a domain its API group was "kops".
	if o.Kind != kind || (o.APIVersion != apiVersion && o.APIVersion != "kops/v1alpha2") {
		return nil, condition.Blocked(cloud.ReasonBadFile, "%s holds kind %.60q of %.60q; replace it by kind %s of %s", url, o.Kind, o.APIVersion, kind, apiVersion)
	}
	return &o, nil
}

// IsReadOnGCE reports whether the kOps that last updated the cluster labels GCE nodes from this store.
// A version that is missing or may not be read counts as a later one.
func (s *State) IsReadOnGCE(ctx context.Context) (bool, error) {
	version, err := s.files.Read(ctx, versionFile)
	if _, reason, _ := condition.Summarize(err); reason == cloud.ReasonBadFile || reason == cloud.ReasonDenied {
		return false, nil
	}
	return isBefore(string(version), firstWithoutStoreLabels), err
}

func (o *object) hasOldRoles() bool { return isBefore(o.Spec.KubernetesVersion, firstWithoutOldRoles) }

func isBefore(version string, minor int) bool {
	parts := minorVersion.FindStringSubmatch(version)
	if parts == nil {
		return false
	}
	own, err := strconv.Atoi(parts[1])
	return err == nil && own < minor
}

func isControlPlane(role string) bool { return role == "Master" || role == "ControlPlane" }

// roleLabels gives none for a bastion, or for a role that kOps has added since, such as Etcd.
func roleLabels(role string, withOld bool) (labels map[string]string) {
	var oldName string
	switch {
	case role == "Node":
		labels, oldName = map[string]string{cloud.RolePrefix + "node": ""}, "node"
	case role == "APIServer":
		labels, oldName = map[string]string{cloud.RolePrefix + "api-server": ""}, "api-server"
	case isControlPlane(role):
		labels, oldName = map[string]string{
			cloud.RolePrefix + "control-plane": "", "kops.k8s.io/kops-controller-pki": "", "node.kubernetes.io/exclude-from-external-load-balancers": "",
		}, "master"
	default:
		return nil
	}
	if withOld {
		labels["kubernetes.io/role"], labels[cloud.RolePrefix+oldName] = oldName, ""
	}
	return labels
}
