package exporter

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
)

// The values of [MetricsOptions.Mode].
const (
	metricsDisabled = "disabled"
	metricsHTTP     = "http"
	metricsTLS      = "httptls"
)

// Options configure the daemon. Their flags describe them.
type Options struct {
	Node, Kubeconfig string
	// OwnPod is the pod whose conditions the daemon sets.
	OwnPod types.NamespacedName

	Sysfs, Socket, StateDir, ConfigFile       string
	KubeletConfigFile, KubeletCAFile          string
	PinDir                                    string
	KubeletInsecureTLS, KubeletConfigComplete bool
	Policy, Scope                             string

	SleepInterval time.Duration

	Fingerprint, ExcludeTerminalPods                   bool
	FingerprintMethod, FingerprintFile, WatchNamespace string

	NoPublish, Oneshot, AddOwner, ExposeTiming, PodReadiness, Debug bool
	PatchMode                                                       bool
	PatchResync                                                     int

	Metrics MetricsOptions

	envPolicy, envScope string
}

// MetricsOptions configure the metrics server.
type MetricsOptions struct {
	Mode, IP                    string
	Port                        int
	CertsDir, CertFile, KeyFile string
	MinVersion, CipherSuites    string
	WantClientAuth, Authorize   bool
}

// Bind defines the daemon's flags.
func (o *Options) Bind(f *flag.FlagSet) {
	f.StringVar(&o.Node, "hostname", "", "name of this Node (default $NODE_NAME)")
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "kubeconfig file (default $KUBECONFIG, else the pod's own credentials)")
	f.StringVar(&o.Sysfs, "sysfs", "/sys", "where the host's sysfs is mounted")
	f.StringVar(&o.Socket, "podresources-socket", "unix:///podresources/kubelet.sock", "the kubelet's pod-resources socket")
	f.StringVar(&o.StateDir, "state-dir", "", "directory that the mirror writes; without it, reports are inexact")
	f.StringVar(&o.ConfigFile, "config", "/etc/resource-topology-exporter/config.yaml", "optional file with kubelet, podExclude and resourceExclude")
	f.StringVar(&o.KubeletConfigFile, "kubelet-config-file", "", "the kubelet's configuration file, in place of the mirror's copy")
	f.BoolVar(&o.KubeletConfigComplete, "kubelet-config-complete", false, "nothing overrides the kubelet's file and drop-ins, so a report from them is exact")
	f.StringVar(&o.PinDir, "pin-dir", "", "directory with the init container's copy of the kubelet's certificate")
	f.StringVar(&o.KubeletCAFile, "kubelet-ca-file", "", "CA of the kubelet's serving certificate (default: the API server's CA)")
	f.BoolVar(&o.KubeletInsecureTLS, "kubelet-insecure-tls", false, "read /configz without checking the kubelet's certificate")
	f.StringVar(&o.Policy, "topology-manager-policy", "", "policy to publish if the kubelet's own cannot be read")
	f.StringVar(&o.Scope, "topology-manager-scope", "", "scope to publish if the kubelet's own cannot be read")

	f.DurationVar(&o.SleepInterval, "sleep-interval", time.Minute, "period of the scan that backs up the watches; 0 for none")

	f.BoolVar(&o.Fingerprint, "pods-fingerprint", true, "publish the pod fingerprint")
	f.StringVar(&o.FingerprintMethod, "pods-fingerprint-method", podfingerprint.MethodWithExclusiveResources,
		"pods in the fingerprint: all or with-exclusive-resources")
	f.StringVar(&o.FingerprintFile, "pods-fingerprint-status-file", "", "file for the latest fingerprints (default: one in $PFP_STATUS_DUMP)")
	f.BoolVar(&o.ExcludeTerminalPods, "exclude-terminal-pods", false, "leave ended pods that the kubelet still lists out of the fingerprint")
	f.StringVar(&o.WatchNamespace, "watch-namespace", "", "count only this namespace's pods in the fingerprint and the standard zones")

	f.BoolVar(&o.NoPublish, "no-publish", false, "scan, but do not write the NodeResourceTopology")
	f.BoolVar(&o.Oneshot, "oneshot", false, "exit after one report")
	f.BoolVar(&o.AddOwner, "add-nrt-owner", true, "create the NodeResourceTopology with the Node as its owner")
	f.BoolVar(&o.ExposeTiming, "expose-timing", false, "annotate each write with the scan period and the time slept")
	f.BoolVar(&o.PodReadiness, "podreadiness", true, "set the conditions of the pod $REFERENCE_NAMESPACE/$REFERENCE_POD_NAME")
	f.BoolVar(&o.PatchMode, "patch-mode", true, "send changes as patches")
	f.IntVar(&o.PatchResync, "patch-resync", 10, "send the whole object after this many patches; 0 for never")
	f.BoolVar(&o.Debug, "debug", false, "log each new report")

	o.Metrics.bind(f)
}

func (o *MetricsOptions) bind(f *flag.FlagSet) {
	f.StringVar(&o.Mode, "metrics-mode", metricsDisabled, "disabled, http or httptls")
	f.StringVar(&o.IP, "metrics-ip", "0.0.0.0", "address to serve metrics on")
	f.IntVar(&o.Port, "metrics-port", 2112, "port to serve metrics on, or $METRICS_PORT")
	f.StringVar(&o.CertsDir, "metrics-certs-dir", "/etc/secrets/rte", "directory of the serving certificate; without one, it is self-signed")
	f.StringVar(&o.CertFile, "metrics-cert-file", "tls.crt", "the certificate's file")
	f.StringVar(&o.KeyFile, "metrics-key-file", "tls.key", "the key's file")
	f.StringVar(&o.MinVersion, "metrics-tls-min-version", "", "oldest TLS version, such as VersionTLS12")
	f.StringVar(&o.CipherSuites, "metrics-tls-cipher-suites", "", "comma-separated IANA names of TLS 1.2 cipher suites")
	f.BoolVar(&o.WantClientAuth, "metrics-want-cli-auth", false, "require a client certificate signed by ca.crt in --metrics-certs-dir")
	f.BoolVar(&o.Authorize, "metrics-authorize", false, "require a bearer token that may get /metrics")
}

// Complete fills in from the environment what the parsed flags leave open, and checks the result.
func (o *Options) Complete(f *flag.FlagSet, getenv func(string) string) error {
	variables := map[string]string{"hostname": "NODE_NAME", "metrics-port": "METRICS_PORT"}
	f.Visit(func(given *flag.Flag) { delete(variables, given.Name) })
	for name, variable := range variables {
		value := getenv(variable)
		if value == "" {
			continue
		}
		if err := f.Set(name, value); err != nil {
			return fmt.Errorf("$%s: %q is not a value for --%s", variable, value, name)
		}
	}

	o.OwnPod = types.NamespacedName{Namespace: getenv("REFERENCE_NAMESPACE"), Name: getenv("REFERENCE_POD_NAME")}
	o.envPolicy, o.envScope = getenv("TOPOLOGY_MANAGER_POLICY"), getenv("TOPOLOGY_MANAGER_SCOPE")
	if dir := getenv("PFP_STATUS_DUMP"); dir != "" && o.FingerprintFile == "" {
		o.FingerprintFile = filepath.Join(dir, strings.ReplaceAll(o.Node, ".", "_"))
	}
	return o.validate()
}

func (o *Options) validate() error {
	var errs []error
	require := func(ok bool, problem string) {
		if !ok {
			errs = append(errs, errors.New(problem))
		}
	}
	oneOf := func(flag, value string, allowed ...string) {
		require(slices.Contains(allowed, value), fmt.Sprintf("--%s is %q; use one of %s", flag, value, strings.Join(allowed, ", ")))
	}
	require(o.Node != "", "the node's name is not known; pass --hostname or set NODE_NAME")
	require(!strings.Contains(o.socketPath(), "://"), "--podresources-socket must be a path or a unix:// URL")
	require(o.SleepInterval >= 0, "--sleep-interval must not be negative")
	require(o.PatchResync >= 0, "--patch-resync must not be negative")
	require(o.Metrics.Port > 0 && o.Metrics.Port < 1<<16, "--metrics-port must be from 1 to 65535")
	require(o.Metrics.Mode != metricsHTTP || !o.Metrics.Authorize && !o.Metrics.WantClientAuth,
		"scrapers cannot be authenticated over plain HTTP; use --metrics-mode=httptls")
	oneOf("metrics-mode", o.Metrics.Mode, metricsDisabled, metricsHTTP, metricsTLS)
	oneOf("pods-fingerprint-method", o.FingerprintMethod, podfingerprint.MethodAll, podfingerprint.MethodWithExclusiveResources)
	oneOf("topology-manager-policy", cmp.Or(o.Policy, o.envPolicy, string(numa.PolicyNone)),
		string(numa.PolicyNone), string(numa.PolicyBestEffort), string(numa.PolicyRestricted), string(numa.PolicySingleNUMANode))
	oneOf("topology-manager-scope", cmp.Or(o.Scope, o.envScope, string(numa.ScopePod)), string(numa.ScopeContainer), string(numa.ScopePod))
	return errors.Join(errs...)
}

func (o *Options) socketPath() string { return strings.TrimPrefix(o.Socket, "unix://") }

func (o *Options) fingerprintsAll() bool {
	return o.Fingerprint && o.FingerprintMethod == podfingerprint.MethodAll
}

// MirrorOptions configure the mirror. Their flags describe them.
type MirrorOptions struct {
	KubeletRoot, DevicePluginsDir, StateDir string

	files configFiles
}

// Bind defines the mirror's flags.
func (o *MirrorOptions) Bind(f *flag.FlagSet) {
	f.StringVar(&o.KubeletRoot, "kubelet-root", "/var/lib/kubelet", "where the kubelet's root directory is mounted")
	f.StringVar(&o.DevicePluginsDir, "device-plugins-dir", "", "the device plugins' directory (default: device-plugins in the root)")
	f.StringVar(&o.files.File, "kubelet-config-file", "", "the kubelet's configuration file (default: config.yaml in the root)")
	f.StringVar(&o.files.Dir, "kubelet-config-dir", "", "the directory of the kubelet's drop-in files, if it has one")
	f.BoolVar(&o.files.DirOptional, "kubelet-config-dir-optional", false, "that directory may be empty without being the wrong one")
	f.StringVar(&o.StateDir, "state-dir", "", "directory to write, shared with the exporter")
}

// Complete fills in the defaults and checks the result.
func (o *MirrorOptions) Complete() error {
	o.DevicePluginsDir = cmp.Or(o.DevicePluginsDir, filepath.Join(o.KubeletRoot, "device-plugins"))
	if o.files.File == "" {
		o.files.File, o.files.FileOptional = filepath.Join(o.KubeletRoot, "config.yaml"), true
	}
	if !isDir(o.StateDir) {
		return fmt.Errorf("--state-dir is %q; name a directory that the exporter shares", o.StateDir)
	}
	return nil
}
