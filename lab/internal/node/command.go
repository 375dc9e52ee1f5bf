package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/kubernetes/pkg/api/v1/resource"
	"k8s.io/kubernetes/pkg/fieldpath"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"

	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

const tokenPath = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// command turns the container into a host process.
func (c *container) command(ctx context.Context) (process.Spec, error) {
	mounts, err := c.mounts(ctx)
	if err != nil {
		return process.Spec{}, err
	}
	env, err := c.environment()
	if err != nil {
		return process.Spec{}, err
	}
	spec := process.Spec{Dir: mounts["/"], Log: c.logFile()}
	for _, arg := range slices.Concat(c.spec.Command[1:], c.spec.Args) {
		spec.Args = append(spec.Args, mounts.rewrite(expansion.Expand(arg, expansion.MappingFuncFor(env))))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		spec.Env = append(spec.Env, name+"="+mounts.rewrite(env[name]))
	}
	// The in-cluster paths cannot be had on the host, so a kubeconfig names the token.
	if token := mounts.resolve(tokenPath); isFile(token) {
		kubeconfig := filepath.Join(mounts["/"], "kubeconfig")
		if err := c.worker.node.cluster.WriteKubeconfig(kubeconfig, c.worker.pod.Namespace, &clientcmdapi.AuthInfo{TokenFile: token}); err != nil {
			return process.Spec{}, err
		}
		spec.Env = append(spec.Env, "KUBECONFIG="+kubeconfig)
	}
	spec.Path, err = c.executable()
	return spec, err
}

func (c *container) executable() (string, error) {
	if dir, found := c.worker.node.Images[c.spec.Image]; found {
		return filepath.Join(dir, string(c.program)), nil
	}
	return assets.Program(string(c.program))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// mountTable maps a container's mount points, its root among them, to host directories.
type mountTable map[string]string

func (c *container) mounts(ctx context.Context) (mountTable, error) {
	volumes, err := c.worker.volumes.prepare(ctx)
	if err != nil {
		return nil, err
	}
	mounts := mountTable{"/": filepath.Join(c.worker.dir, "containers", c.spec.Name)}
	for _, mount := range c.spec.VolumeMounts {
		mounts[path.Join("/", mount.MountPath)] = filepath.Join(volumes[mount.Name], mount.SubPath)
	}
	if err := mounts.checkMountPoints(c.spec.VolumeMounts); err != nil {
		return nil, err
	}
	return mounts, os.MkdirAll(mounts["/"], 0o750)
}

// checkMountPoints fails as a container runtime does, which cannot make a mount point in a read-only mount.
func (m mountTable) checkMountPoints(mounts []corev1.VolumeMount) error {
	for _, outer := range mounts {
		for _, inner := range mounts {
			below, nested := strings.CutPrefix(inner.MountPath, outer.MountPath+"/")
			if !nested || !outer.ReadOnly {
				continue
			}
			if _, err := os.Stat(filepath.Join(m.resolve(outer.MountPath), below)); err != nil {
				return fmt.Errorf("making the mount point %s: read-only file system", inner.MountPath)
			}
		}
	}
	return nil
}

// resolve finds a container's path on the host, by the deepest mount above it.
func (m mountTable) resolve(inside string) string {
	inside = path.Join("/", inside)
	point := inside
	for m[point] == "" {
		point = path.Dir(point)
	}
	return filepath.Join(m[point], strings.TrimPrefix(inside, point))
}

var pathValue = regexp.MustCompile(`^((?:[^=/]*=)?(?:unix://)?)(/.*)$`)

// rewrite moves an absolute path at the start of a value, or after its = or unix://, to the host.
func (m mountTable) rewrite(value string) string {
	if parts := pathValue.FindStringSubmatch(value); parts != nil {
		return parts[1] + m.resolve(parts[2])
	}
	return value
}

func (c *container) environment() (map[string]string, error) {
	if len(c.spec.EnvFrom) > 0 {
		return nil, errors.New("envFrom: not supported in the lab; use env")
	}
	address, port := c.worker.node.cluster.Endpoint()
	env := map[string]string{"HOME": "/", "TMPDIR": "/", "HOSTNAME": c.worker.pod.Name, "KUBERNETES_SERVICE_HOST": address, "KUBERNETES_SERVICE_PORT": port}
	for _, variable := range c.spec.Env {
		value, err := expansion.Expand(variable.Value, expansion.MappingFuncFor(env)), error(nil)
		if variable.ValueFrom != nil {
			if value, err = c.downward(variable.ValueFrom); err != nil {
				return nil, fmt.Errorf("env %s: %w", variable.Name, err)
			}
		}
		env[variable.Name] = value
	}
	return env, nil
}

func (c *container) downward(source *corev1.EnvVarSource) (string, error) {
	w := c.worker
	if source.ResourceFieldRef != nil {
		limited := c.spec.DeepCopy()
		resource.MergeContainerResourceLimits(limited, w.node.object.Load().Status.Allocatable)
		return resource.ExtractContainerResourceValue(source.ResourceFieldRef, limited)
	}
	if source.FieldRef == nil {
		return "", errors.New("only fieldRef and resourceFieldRef are supported in the lab")
	}
	switch source.FieldRef.FieldPath {
	case "spec.nodeName":
		return w.node.Name, nil
	case "spec.serviceAccountName":
		return w.pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs":
		return w.node.address, nil
	case "status.podIP", "status.podIPs":
		return w.address, nil
	}
	return fieldpath.ExtractFieldPathAsString(w.pod, source.FieldRef.FieldPath)
}
