package disks

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/webhook"
)

// settings come from the manager's environment, which a Subscription can set.
type settings struct {
	pod              webhook.Pod
	interval         time.Duration
	insecureKubelets bool
	kubeletRoot      string
	kubeletCertFile  string
}

func readSettings(getenv func(string) string) (s settings, err error) {
	s.pod, err = webhook.ReadPod(getenv)
	faults := []error{err}
	check := func(valid bool, name, want string) {
		if !valid {
			faults = append(faults, fmt.Errorf("the manager's %s is %q; set it to %s", name, getenv(name), want))
		}
	}
	s.interval, err = time.ParseDuration(cmp.Or(getenv("DISKS_INTERVAL"), "30s"))
	check(err == nil && s.interval >= 100*time.Millisecond && s.interval <= 2*time.Minute, "DISKS_INTERVAL", "a duration from 100ms to 2m")
	s.insecureKubelets, err = strconv.ParseBool(cmp.Or(getenv("DISKS_KUBELET_INSECURE_TLS"), "false"))
	check(err == nil, "DISKS_KUBELET_INSECURE_TLS", "true or false")
	s.kubeletRoot = cmp.Or(getenv("DISKS_KUBELET_ROOT"), "/var/lib/kubelet")
	check(path.IsAbs(s.kubeletRoot), "DISKS_KUBELET_ROOT", "an absolute path")
	// A kubelet does not move its certificate along with its root.
	s.kubeletCertFile = cmp.Or(getenv("DISKS_KUBELET_CERT_FILE"), "/var/lib/kubelet/pki/kubelet.crt")
	check(path.IsAbs(s.kubeletCertFile), "DISKS_KUBELET_CERT_FILE", "an absolute path")
	return s, errors.Join(faults...)
}

// installation is where and how the module runs.
type installation struct {
	host.Env
	settings
	// live has no cache.
	live     client.Client
	install  host.Install
	endpoint *webhook.Endpoint
}
