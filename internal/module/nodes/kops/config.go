// Package kops reads the files of a kOps cluster: kops-controller's configuration, and the
// Cluster and InstanceGroups of the state store.
package kops

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// The names of the files of a configuration. The second is optional.
const (
	ConfigFile   = "config.yaml"
	SettingsFile = "settings.yaml"
)

// LabelSource is where a Node's labels come from.
type LabelSource string

// The sources of labels.
const (
	FromCloud      LabelSource = "Cloud"
	FromStateStore LabelSource = "StateStore"
	FromNowhere    LabelSource = "None"
)

// Config is a checked configuration with its defaults filled in.
type Config struct {
	Cloud, ClusterName, ConfigBase string
	PodCIDRs, Hosts, ClusterAPI    bool
	// CachesInstances is set if kops-controller keeps what EC2 says of an instance.
	CachesInstances bool
	Settings
}

// Settings are what kops-controller has no key for. They have a file of their own, so that its file stays as it is.
type Settings struct {
	Labels        LabelSource       `json:"labels"`
	DryRun        bool              `json:"dryRun"`
	RefreshPeriod metav1.Duration   `json:"refreshPeriod"`
	AnyNodeName   bool              `json:"anyNodeName"`
	PodFamilies   []corev1.IPFamily `json:"podFamilies"`
	PodInterface  *int              `json:"podInterface"`

	Region         string          `json:"region"`
	Project        string          `json:"project"`
	Endpoint       string          `json:"endpoint"`
	StoreEndpoint  string          `json:"storeEndpoint"`
	CallTimeout    metav1.Duration `json:"callTimeout"`
	CallsPerSecond float64         `json:"callsPerSecond"`
}

// controllerFile has the keys of kops-controller that matter here. Like it, we ignore others.
type controllerFile struct {
	Cloud           string `json:"cloud"`
	ClusterName     string `json:"clusterName"`
	ConfigBase      string `json:"configBase"`
	EnableCloudIPAM bool   `json:"enableCloudIPAM"`
	CacheInstances  bool   `json:"cacheNodeidentityInfo"`
	CAPI            struct {
		Enabled bool `json:"enabled"`
	} `json:"capi"`
	Discovery struct {
		Enabled bool `json:"enabled"`
	} `json:"discovery"`
	Server struct {
		Provider struct {
			AWS struct{ Region string }
			GCE struct{ ProjectID string }
		} `json:"provider"`
	} `json:"server"`
}

// ParseConfig reads a configuration from its files, by name.
func ParseConfig(files map[string]string) (*Config, error) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if name != ConfigFile && name != SettingsFile {
			return nil, fmt.Errorf("key %s would not be read; use %s for the file of kops-controller, and %s for other settings", name, ConfigFile, SettingsFile)
		}
	}
	var file controllerFile
	document, err := decode(ConfigFile, []byte(files[ConfigFile]), &file)
	if err != nil {
		return nil, err
	}
	c := &Config{
		Cloud: file.Cloud, ClusterName: file.ClusterName, ConfigBase: file.ConfigBase, PodCIDRs: file.EnableCloudIPAM, Hosts: file.Discovery.Enabled,
		ClusterAPI: file.CAPI.Enabled, CachesInstances: file.CacheInstances && file.Cloud == cloud.AWS,
		Settings: Settings{RefreshPeriod: metav1.Duration{Duration: 5 * time.Minute}, CallTimeout: metav1.Duration{Duration: 10 * time.Second}, CallsPerSecond: 5},
	}
	if err := c.read(files[SettingsFile]); err != nil {
		return nil, err
	}
	c.Region, c.Project = cmp.Or(c.Region, file.Server.Provider.AWS.Region), cmp.Or(c.Project, file.Server.Provider.GCE.ProjectID)
	c.fillDefaults()
	if err := cmp.Or(checkMisplaced(document), c.checkSources(), c.checkSettings()); err != nil {
		return nil, err
	}
	return c, nil
}

func (s *Settings) read(content string) error {
	documents, err := yamlfile.Parse(SettingsFile, strings.NewReader(content), limits.Strict)
	switch {
	case err != nil || len(documents) == 0:
		return err
	case len(documents) > 1:
		return fmt.Errorf("%s: want one document, found %d", SettingsFile, len(documents))
	}
	return documents[0].Decode(s)
}

// decode fills a struct from a file's only document, and ignores keys that the struct lacks.
func decode[T any](name string, content []byte, into *T) (json.RawMessage, error) {
	documents, err := yamlfile.Parse(name, bytes.NewReader(content), limits.Strict)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("%s: want one document, found %d", name, len(documents))
	}
	err = json.Unmarshal(documents[0].JSON, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := map[reflect.Kind]string{reflect.Bool: "true or false without quotes", reflect.String: "text in quotes"}[mismatch.Type.Kind()]
		err = fmt.Errorf("%s: %s: found a %s; write %s", name, cmp.Or(mismatch.Field, "top level"),
			strings.Replace(mismatch.Value, "array", "list", 1), cmp.Or(want, "a mapping"))
	}
	return documents[0].JSON, err
}

func (c *Config) fillDefaults() {
	if c.ClusterName == "" && c.ConfigBase != "" { // older files have only configBase, which ends in it
		c.ClusterName = path.Base(c.ConfigBase)
	}
	c.ClusterName = strings.TrimSuffix(c.ClusterName, ".")
	// GCE has nothing like the tags that carry a group's labels on AWS.
	if c.Labels == "" && c.Cloud == cloud.GCE && c.ConfigBase != "" {
		c.Labels = FromStateStore
	}
	c.Labels = cmp.Or(c.Labels, FromCloud)
	if len(c.PodFamilies) == 0 {
		c.PodFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	}
}

// checkMisplaced keeps a dryRun in the wrong file from passing as an unknown key.
func checkMisplaced(document json.RawMessage) error {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(document, &keys); err != nil {
		return err
	}
	for field := range reflect.TypeFor[Settings]().Fields() {
		for key := range keys {
			if strings.EqualFold(key, field.Tag.Get("json")) {
				return fmt.Errorf("%s has no effect in %s; move it to %s", key, ConfigFile, SettingsFile)
			}
		}
	}
	return nil
}

func (c *Config) checkSources() error {
	if !slices.Contains([]LabelSource{FromCloud, FromStateStore, FromNowhere}, c.Labels) {
		return fmt.Errorf("labels: %q is not one of %s, %s, %s", c.Labels, FromCloud, FromStateStore, FromNowhere)
	}
	if err := cloud.Check(c.Cloud); err != nil && c.NeedsCloud() {
		return fmt.Errorf("cloud: %w", err)
	}
	if len(validation.IsDNS1123Subdomain(c.ClusterName)) > 0 {
		return fmt.Errorf("clusterName: %q is not a DNS name in lower case; set it to the cluster's name, such as prod.k8s.local", c.ClusterName)
	}
	if _, err := cloud.ParseStoreURL(c.ConfigBase); err != nil && c.Labels == FromStateStore {
		return fmt.Errorf("configBase: %w, or set labels to %s in settings.yaml", err, FromCloud)
	}
	return nil
}

func (c *Config) checkSettings() error {
	known := sets.New(c.PodFamilies...).Intersection(sets.New(corev1.IPv4Protocol, corev1.IPv6Protocol))
	switch {
	case c.RefreshPeriod.Duration < time.Second:
		return fmt.Errorf("refreshPeriod: %s is too short; use 1s or more", c.RefreshPeriod.Duration)
	case c.CallTimeout.Duration <= 0:
		return errors.New("callTimeout: use a duration above zero, such as 10s")
	case c.CallsPerSecond <= 0 || c.CallsPerSecond > 1000:
		return errors.New("callsPerSecond: use a number above 0 and up to 1000")
	case c.PodInterface != nil && *c.PodInterface < 0:
		return errors.New("podInterface: use the index of an interface, from 0")
	case known.Len() != len(c.PodFamilies):
		return fmt.Errorf("podFamilies: found %v; list IPv6, IPv4 or both, each once", c.PodFamilies)
	}
	return cmp.Or(checkEndpoint("endpoint", c.Endpoint), checkEndpoint("storeEndpoint", c.StoreEndpoint))
}

func checkEndpoint(key, endpoint string) error {
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http")) {
		return fmt.Errorf("%s: %q is not a URL such as https://host:port", key, endpoint)
	}
	return nil
}

// NeedsCloud reports whether anything that is turned on asks the cloud.
func (c *Config) NeedsCloud() bool { return c.Labels != FromNowhere || c.PodCIDRs }

// CloudOptions returns the settings for the cloud and the state store.
func (c *Config) CloudOptions() cloud.Options {
	return cloud.Options{
		ClusterName: c.ClusterName, Region: c.Region, Project: c.Project, Endpoint: c.Endpoint, StoreEndpoint: c.StoreEndpoint,
		CallTimeout: c.CallTimeout.Duration, CallsPerSecond: c.CallsPerSecond, AnyNodeName: c.AnyNodeName,
	}
}
