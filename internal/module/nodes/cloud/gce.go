package cloud

import (
	"cmp"
	"context"
	"encoding/base32"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	compute "google.golang.org/api/compute/v1"
	"google.golang.org/api/option"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// GCE is the name of Google Compute Engine in a configuration.
const GCE = "gce"

const (
	gceClusterItem = "cluster-name"
	gceGroupItem   = "kops-k8s-io-instance-group-name"
	// gceMachineLabel is on each instance that Cluster API's provider for GCE has made.
	gceMachineLabel = "capg-role"
	// gceBatchSize keeps a filter of the longest names below 8 KiB.
	gceBatchSize = 100
	// gceName admits nothing that means anything in a filter or a URL.
	gceName = `[a-z][a-z0-9-]{0,62}`
)

var (
	gceProviderID = regexp.MustCompile(`^gce://([^/]+)/(` + gceName + `/` + gceName + `)$`)
	gceCreatedBy  = regexp.MustCompile(`(?:^|/)((?:zones|regions)/` + gceName + `/instanceGroupManagers/` + gceName + `)$`)
	gceTemplate   = regexp.MustCompile(`(?:^|/)((?:global|regions/` + gceName + `)/instanceTemplates/` + gceName + `)$`)
)

// gceRoles maps the end of a network tag to the role that it gives.
var gceRoles = map[string]string{
	"control-plane": "control-plane", "master": "control-plane", "node": "node", "apiserver": "api-server", "api-server": "api-server",
}

type gceCloud struct {
	Options
	service *compute.Service
	caller  *caller
	// instances has keys of the form zone/name. Those of the others are paths within the project.
	instances *batcher[*compute.Instance]
	members   *batcher[map[uint64]string]
	templates *batcher[*compute.InstanceProperties]
	// machines has one key, the empty one.
	machines *batcher[sets.Set[string]]
}

func openGCE(ctx context.Context, options Options) (Identifier, error) {
	client, project, err := googleClient(ctx, compute.ComputeReadonlyScope, options.CallTimeout)
	if err != nil {
		return nil, err
	}
	options.Project = cmp.Or(options.Project, os.Getenv("GCP_PROJECT"), project)
	if options.Project == "" {
		return nil, errors.New("the Google Cloud project is unknown; set project in settings.yaml, or GCP_PROJECT in the manager's environment")
	}
	c := &gceCloud{Options: options, caller: newCaller(options, classifyGoogle)}
	settings := append(googleEndpoint(options.Endpoint, "/compute/v1/"), option.WithHTTPClient(client))
	if c.service, err = compute.NewService(ctx, settings...); err != nil {
		return nil, fmt.Errorf("creating the Compute Engine client: %w", err)
	}
	c.instances = &batcher[*compute.Instance]{ctx: ctx, size: gceBatchSize, scope: path.Dir, fetch: c.listInstances}
	c.members, c.templates = coalesce(ctx, c.listMembers), coalesce(ctx, c.getTemplate)
	c.machines = coalesce(ctx, func(ctx context.Context, _ string) (sets.Set[string], error) {
		ctx, cancel := context.WithTimeout(ctx, options.CallTimeout)
		defer cancel()
		return options.Machines(ctx)
	})
	return c, nil
}

func (c *gceCloud) Identify(ctx context.Context, node *corev1.Node) (*Identity, error) {
	instance, err := c.instanceOf(ctx, node)
	if err != nil {
		return nil, err
	}
	identity := &Identity{Labels: map[string]string{}, Interfaces: gceInterfaces(instance)}
	if identity.FromClusterAPI, err = c.hasMachine(ctx, instance, node.Spec.ProviderID); err != nil {
		return nil, err
	}
	// An instance may be able to edit its own metadata and tags, but not its template. One that a Machine stands for has none.
	template := &compute.InstanceProperties{Metadata: instance.Metadata, Tags: instance.Tags}
	if !identity.FromClusterAPI {
		if template, err = c.templateOf(ctx, instance); err != nil {
			return nil, err
		}
		identity.Group = gceItem(template.Metadata, gceGroupItem)
	}
	for suffix, role := range gceRoles {
		if template.Tags != nil && slices.Contains(template.Tags.Items, gceRoleTag(c.ClusterName, suffix)) {
			identity.Labels[RolePrefix+role] = ""
		}
	}
	if owner := gceItem(template.Metadata, gceClusterItem); owner != c.ClusterName && (owner != "" || len(identity.Labels) == 0) {
		return nil, condition.Blocked(ReasonRefused,
			"instance %s was made with metadata %s=%q, so it is not of cluster %s; "+
				"delete the Node, or correct clusterName", instance.Name, gceClusterItem, owner, c.ClusterName)
	}
	if identity.Group != "" {
		identity.Labels[GroupLabel] = identity.Group
	}
	if instance.Scheduling != nil && instance.Scheduling.ProvisioningModel == "SPOT" {
		identity.Lifecycle = "spot"
	}
	return identity, nil
}

func (c *gceCloud) instanceOf(ctx context.Context, node *corev1.Node) (*compute.Instance, error) {
	parts := gceProviderID.FindStringSubmatch(node.Spec.ProviderID)
	if parts == nil {
		return nil, errProviderID(node, "gce://<project>/<zone>/<instance name>")
	}
	project, key := parts[1], parts[2]
	if project != c.Project {
		return nil, condition.Blocked(ReasonRefused,
			"instance %s is in project %.100q, not in %s; delete the Node, or correct project in settings.yaml", key, project, c.Project)
	}
	instance, err := c.instances.get(ctx, key)
	switch {
	case errors.Is(err, errMissing):
		return nil, condition.Blocked(ReasonNotFound, "project %s has no instance %s; if it is not new, check the project, or delete the Node", project, key)
	case err != nil:
		return nil, err
	case instance.Status != "RUNNING":
		return nil, errNotRunning(key, instance.Status)
	}
	return instance, c.checkName(node, instance.Name, instance.Hostname)
}

func (c *gceCloud) hasMachine(ctx context.Context, instance *compute.Instance, providerID string) (bool, error) {
	if c.Machines == nil || instance.Labels[gceMachineLabel] == "" {
		return false, nil
	}
	providerIDs, err := c.machines.get(ctx, "")
	return providerIDs.Has(providerID), err
}

// templateOf returns an instance's template. It trusts the group that the instance names only if that group lists the instance.
func (c *gceCloud) templateOf(ctx context.Context, instance *compute.Instance) (*compute.InstanceProperties, error) {
	group := gceCreatedBy.FindStringSubmatch(gceItem(instance.Metadata, "created-by"))
	if group == nil {
		return nil, condition.Blocked(ReasonNoGroup,
			"instance %s has no created-by metadata that names a managed instance group; replace it by one from a group, "+
				"or if Cluster API made it, check that capi.enabled is set and that a Machine has its provider ID", instance.Name)
	}
	members, err := c.members.get(ctx, group[1])
	if err != nil && !errors.Is(err, errMissing) {
		return nil, err
	}
	url, isMember := members[instance.Id]
	if !isMember {
		return nil, condition.Blocked(ReasonRefused,
			"instance %s claims to be of %s, which does not list it; if it is not new, replace it by one from a group", instance.Name, group[1])
	}
	name := gceTemplate.FindStringSubmatch(url)
	if name == nil {
		return nil, condition.Blocked(ReasonNoGroup,
			"%s has no template for instance %s; unless the instance is leaving the group, recreate it", group[1], instance.Name)
	}
	template, err := c.templates.get(ctx, name[1])
	if errors.Is(err, errMissing) {
		return nil, condition.Blocked(ReasonNoGroup,
			"%s, from which instance %s was made, is gone; update the instance to its group's present template", name[1], instance.Name)
	}
	return template, err
}

func gceItem(metadata *compute.Metadata, key string) string {
	for _, item := range cmp.Or(metadata, &compute.Metadata{}).Items {
		if item.Key == key && item.Value != nil {
			return *item.Value
		}
	}
	return ""
}

// gceRoleTag is the network tag that kOps gives a role. A name too long for a tag ends in its hash.
func gceRoleTag(cluster, role string) string {
	const maxTag, hashLength = 63, 6
	name, suffix := strings.ReplaceAll(cluster, ".", "-"), "-k8s-io-role-"+role
	if room := maxTag - len(suffix); len(name) > room {
		hash := fnv.New32a()
		hash.Write([]byte(name))
		name = name[:room-hashLength-1] + "-" + strings.ToLower(base32.HexEncoding.EncodeToString(hash.Sum(nil)))[:hashLength]
	}
	return name + suffix
}

// gceInterfaces lists an interface's external IPv6 range before its internal one.
func gceInterfaces(instance *compute.Instance) []Interface {
	var interfaces []Interface
	for _, nic := range instance.NetworkInterfaces {
		index, err := strconv.Atoi(strings.TrimPrefix(nic.Name, "nic"))
		if err != nil { // a VLAN of an interface, such as nic1.5
			continue
		}
		next := Interface{Index: index}
		for _, alias := range nic.AliasIpRanges {
			next.IPv4 = append(next.IPv4, alias.IpCidrRange)
		}
		for _, access := range nic.Ipv6AccessConfigs {
			if access.ExternalIpv6 != "" {
				next.IPv6 = append(next.IPv6, fmt.Sprintf("%s/%d", access.ExternalIpv6, access.ExternalIpv6PrefixLength))
			}
		}
		if nic.Ipv6Address != "" {
			next.IPv6 = append(next.IPv6, fmt.Sprintf("%s/%d", nic.Ipv6Address, nic.InternalIpv6PrefixLength))
		}
		interfaces = append(interfaces, next)
	}
	slices.SortFunc(interfaces, func(a, b Interface) int { return cmp.Compare(a.Index, b.Index) })
	return interfaces
}

func (c *gceCloud) listInstances(ctx context.Context, keys []string) (map[string]*compute.Instance, error) {
	zone, names := path.Dir(keys[0]), make([]string, len(keys))
	for i, key := range keys {
		names[i] = path.Base(key)
	}
	found := map[string]*compute.Instance{}
	return found, c.caller.list(ctx, "instances.list", "compute.instances.list", func(ctx context.Context, token string) (string, error) {
		call := c.service.Instances.List(c.Project, zone).Filter(`name eq "`+strings.Join(names, "|")+`"`).
			Fields("nextPageToken", "items(id,name,hostname,status,metadata,tags,labels,scheduling,networkInterfaces)")
		page, err := withToken(call, token).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		for _, instance := range page.Items {
			found[zone+"/"+instance.Name] = instance
		}
		return page.NextPageToken, nil
	})
}

// listMembers returns each member's template by its numeric ID, which unlike a name is never reused.
func (c *gceCloud) listMembers(ctx context.Context, group string) (map[uint64]string, error) {
	members := map[uint64]string{}
	const permission = "compute.instanceGroupManagers.list and .get"
	return members, c.caller.list(ctx, "listManagedInstances", permission, func(ctx context.Context, token string) (string, error) {
		page, next, err := c.pageOfMembers(ctx, group, token)
		for _, member := range page {
			members[member.Id] = cmp.Or(member.Version, &compute.ManagedInstanceVersion{}).InstanceTemplate
		}
		return next, err
	})
}

func (c *gceCloud) pageOfMembers(ctx context.Context, group, token string) ([]*compute.ManagedInstance, string, error) {
	place, name := strings.Split(group, "/")[1], path.Base(group)
	if strings.HasPrefix(group, "regions/") {
		page, err := withToken(c.service.RegionInstanceGroupManagers.ListManagedInstances(c.Project, place, name), token).Context(ctx).Do()
		if err != nil {
			return nil, "", err
		}
		return page.ManagedInstances, page.NextPageToken, nil
	}
	page, err := withToken(c.service.InstanceGroupManagers.ListManagedInstances(c.Project, place, name), token).Context(ctx).Do()
	if err != nil {
		return nil, "", err
	}
	return page.ManagedInstances, page.NextPageToken, nil
}

func withToken[Call interface{ PageToken(string) Call }](call Call, token string) Call {
	if token == "" {
		return call
	}
	return call.PageToken(token)
}

func (c *gceCloud) getTemplate(ctx context.Context, name string) (*compute.InstanceProperties, error) {
	var template *compute.InstanceTemplate
	err := c.caller.call(ctx, "instanceTemplates.get", "compute.instanceTemplates.get", func(ctx context.Context) (err error) {
		if strings.HasPrefix(name, "regions/") {
			template, err = c.service.RegionInstanceTemplates.Get(c.Project, strings.Split(name, "/")[1], path.Base(name)).Context(ctx).Do()
		} else {
			template, err = c.service.InstanceTemplates.Get(c.Project, path.Base(name)).Context(ctx).Do()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return cmp.Or(template.Properties, &compute.InstanceProperties{}), nil
}
