package manager

import (
	"cmp"
	"flag"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/controllers"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/operator/platform"
)

// settings are the manager's flags and environment.
type settings struct {
	controllers.Options
	podName     string
	underOLM    bool
	webhookPort int
	clusterAPI  host.ClusterAPI

	// modules are the known ones of the list, and modulesErr tells of any other name in it.
	modules    []module.Module
	modulesErr error

	platform        platform.Platform
	platformVersion string

	metricsAddress, metricsCertDir, probeAddress string
	leaderElect, enableMetrics, enableHTTP2      bool

	showVersion, detectOnly bool
	render                  renderSettings
}

type renderSettings struct {
	all, onlyCRD                     bool
	namespace, image, schedulerImage string
}

func parseSettings(flags *flag.FlagSet, args []string, getenv func(string) string) (*settings, error) {
	s := &settings{podName: getenv("PODNAME"), underOLM: getenv(olmVersionVar) != ""}
	s.Namespace = cmp.Or(getenv("NAMESPACE"), "nearside")
	s.AllowCustomExporterImage = getenv("EXPORTER_IMAGE_RESTRICTION") == "false"

	klog.InitFlags(flags)
	s.addRunFlags(flags)
	s.addOneShotFlags(flags)
	moduleList := flags.String("modules", getenv(module.EnvVar), "comma-separated `names` of the optional modules to run (default $MODULES)")
	enableScheduler := flags.Bool("enable-scheduler", true, "reconcile NUMAResourcesScheduler")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; write a boolean flag as --name=false", flags.Arg(0))
	}
	s.DisableScheduler = !*enableScheduler

	s.modules, s.modulesErr = module.Known.Select(*moduleList)
	if getenv("SCHEDULER_IMAGE_VALIDATION") != "false" {
		s.AllowedSchedulerDigests = parseDigests(getenv("SCHEDULER_IMAGE_DIGESTS"))
	}
	return s, nil
}

func (s *settings) addRunFlags(flags *flag.FlagSet) {
	flags.StringVar(&s.metricsAddress, "metrics-bind-address", ":8080", "`address` of the HTTPS metrics endpoint")
	flags.StringVar(&s.metricsCertDir, "metrics-cert-dir", "/certs", "`directory` of tls.crt and tls.key; without them the certificate is self-signed")
	flags.StringVar(&s.probeAddress, "health-probe-bind-address", ":8081", "`address` of /healthz and /readyz")
	flags.BoolVar(&s.leaderElect, "leader-elect", true, "act only while holding the lease "+leaseName)
	flags.BoolVar(&s.enableMetrics, "enable-metrics", true, "serve metrics")
	flags.BoolVar(&s.enableHTTP2, "enable-http2", false, "offer HTTP/2 on the metrics endpoint")
	flags.BoolVar(&s.ForwardPoolConditions, "enable-mcp-conds-fwd", false, "copy the conditions of MachineConfigPools into status")
	flags.StringVar(&s.ExporterImage, "image-exporter", "", "`image` of the exporter (default the manager's own)")
	flags.StringVar(&s.SchedulerImage, "image-scheduler", "", "`image` of Nearside's scheduler (default the manager's own)")
	flags.StringVar(&s.platformVersion, "platform-version", "", "the platform's `version` (default detected)")
	flags.Func("platform", "kubernetes, openshift or hypershift (default detected)", func(name string) (err error) {
		if name != "" {
			s.platform, err = platform.Parse(name)
		}
		return err
	})
	flags.Func("monitoring-labels", "`labels` for the ServiceMonitors, the alert rules and the dashboard, as a=b,c=d", func(list string) (err error) {
		s.MonitoringLabels, err = labels.ConvertSelectorToLabelsMap(list)
		return err
	})
	flags.IntVar(&s.webhookPort, "webhook-port", 10250,
		"`port` for the webhook of a module that has one; a private GKE cluster lets its API server reach only this and 443")
	flags.StringVar(&s.clusterAPI.Namespace, "namespace", "", "the only `namespace` in which module inmemory acts (default all)")
	flags.StringVar(&s.clusterAPI.WatchFilter, "watch-filter", "",
		"module inmemory acts only on objects whose label cluster.x-k8s.io/watch-filter has this `value` (default $INMEMORY_WATCH_FILTER)")
}

func (s *settings) addOneShotFlags(flags *flag.FlagSet) {
	flags.BoolVar(&s.showVersion, "version", false, "print the version and exit")
	flags.BoolVar(&s.detectOnly, "detect-platform-only", false, "print the platform and its version, and exit")
	flags.BoolVar(&s.render.all, "render", false, "print the objects that the operator would create for one pool, and exit")
	flags.BoolVar(&s.render.onlyCRD, "render-nrt-crd", false, "with --render, print only the NodeResourceTopology CRD")
	flags.StringVar(&s.render.namespace, "render-namespace", "", "with --render, the `namespace` (default $NAMESPACE)")
	flags.StringVar(&s.render.image, "render-image", "", "with --render, Nearside's `image`")
	flags.StringVar(&s.render.schedulerImage, "render-image-scheduler", "", "with --render, an `image` to use as the scheduler's spec.imageSpec")
}

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// parseDigests keeps a mistyped digest, which no image has. Without it the list could be empty, and allow every image.
func parseDigests(list string) []string {
	var digests []string
	for _, digest := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		full := "sha256:" + strings.TrimPrefix(digest, "sha256:")
		if !digestPattern.MatchString(full) {
			klog.ErrorS(nil, "An entry of SCHEDULER_IMAGE_DIGESTS allows no image; a digest is sha256: and 64 lower-case hex digits", "entry", digest)
		}
		digests = append(digests, full)
	}
	return digests
}
