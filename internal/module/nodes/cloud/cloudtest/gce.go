package cloudtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Zone is where a new GCEInstance is.
const Zone = "us-test1-a"

const (
	computeURL = "https://www.googleapis.com/compute/v1/projects/" + Project + "/"
	gcePage    = 500
)

// GCE is a stand-in for Compute Engine's instances, managed groups and templates.
type GCE struct {
	Server
	instances map[string]GCEInstance
	templates map[string]GCETemplate
}

// GCEInstance is an instance. Groups and templates are named by their paths within the project.
type GCEInstance struct {
	ID                 uint64
	Zone, Name, Status string
	Spot               bool
	// CreatedBy is the group that its metadata names, and MemberOf the one that lists it.
	CreatedBy, MemberOf string
	Template            string
	Interfaces          []GCEInterface
	// Cluster, Tags and Labels are the instance's own: its metadata cluster-name, its network tags and its labels.
	Cluster string
	Tags    []string
	Labels  map[string]string
}

// GCEInterface is a network interface.
type GCEInterface struct {
	Name           string         `json:"name"`
	Internal       string         `json:"ipv6Address,omitempty"`
	InternalLength int            `json:"internalIpv6PrefixLength,omitempty"`
	External       []AccessConfig `json:"ipv6AccessConfigs,omitempty"`
	Aliases        []AliasRange   `json:"aliasIpRanges,omitempty"`
}

// AccessConfig is an external IPv6 range.
type AccessConfig struct {
	Address string `json:"externalIpv6"`
	Length  int    `json:"externalIpv6PrefixLength"`
}

// AliasRange is an IPv4 range.
type AliasRange struct {
	Range string `json:"ipCidrRange"`
}

// GCETemplate is an instance template.
type GCETemplate struct {
	Cluster, Group string
	Tags           []string
}

// NewGCEInstance returns a running member of a zonal group, made from the global template of that name.
func NewGCEInstance(id uint64, name, group string) GCEInstance {
	manager := "zones/" + Zone + "/instanceGroupManagers/" + group
	return GCEInstance{ID: id, Zone: Zone, Name: name, Status: "RUNNING", CreatedBy: manager, MemberOf: manager, Template: "global/instanceTemplates/" + group}
}

// NewMachineInstance returns a running instance as Cluster API makes it from the templates of kOps: in no managed group.
func NewMachineInstance(id uint64, name, cluster string) GCEInstance {
	return GCEInstance{
		ID: id, Zone: Zone, Name: name, Status: "RUNNING", Cluster: cluster,
		Tags: []string{strings.ReplaceAll(cluster, ".", "-") + "-k8s-io-role-node"}, Labels: map[string]string{"capg-role": "node"},
	}
}

// ProviderID is the ID of the instance's Node.
func (i GCEInstance) ProviderID() string { return "gce://" + path.Join(Project, i.Zone, i.Name) }

// NewGCE starts a Compute Engine with an empty project.
func NewGCE() *GCE {
	g := &GCE{instances: map[string]GCEInstance{}, templates: map[string]GCETemplate{}}
	const root = " /compute/v1/projects/" + Project
	routes := http.NewServeMux()
	routes.HandleFunc("GET"+root+"/zones/{zone}/instances", g.listInstances)
	routes.HandleFunc("POST"+root+"/{scope}/{place}/instanceGroupManagers/{name}/listManagedInstances", g.listMembers)
	routes.HandleFunc("GET"+root+"/global/instanceTemplates/{name}", g.getTemplate)
	routes.HandleFunc("GET"+root+"/regions/{place}/instanceTemplates/{name}", g.getTemplate)
	g.start(routes)
	return g
}

// Put adds or replaces instances.
func (g *GCE) Put(instances ...GCEInstance) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, instance := range instances {
		g.instances[instance.ProviderID()] = instance
	}
}

// PutTemplate adds or replaces a template.
func (g *GCE) PutTemplate(path string, template GCETemplate) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.templates[path] = template
}

type metadata struct {
	Items []item `json:"items"`
}

type item struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// answer replies with what build returns under the lock. Nil stands for "not found".
func (g *GCE) answer(w http.ResponseWriter, r *http.Request, call Call, build func() any) {
	if googleMishap(w, g.receive(r, signedForGoogle(r), call.Name, call.Subjects...)) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if reply := build(); reply == nil {
		googleError(w, http.StatusNotFound, "notFound")
	} else {
		_ = json.NewEncoder(w).Encode(reply) // fails only if the client has left
	}
}

func (g *GCE) where(match func(GCEInstance) bool) (found []GCEInstance) {
	for _, key := range slices.Sorted(maps.Keys(g.instances)) {
		if match(g.instances[key]) {
			found = append(found, g.instances[key])
		}
	}
	return found
}

func (g *GCE) listInstances(w http.ResponseWriter, r *http.Request) {
	pattern, isNameFilter := strings.CutPrefix(r.FormValue("filter"), "name eq ")
	pattern = strings.Trim(pattern, `"`)
	name, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil || !isNameFilter {
		googleError(w, http.StatusBadRequest, "invalid")
		return
	}
	g.answer(w, r, Call{"instances.list", strings.Split(pattern, "|")}, func() any {
		var reply struct {
			Items []map[string]any `json:"items,omitempty"`
			Next  string           `json:"nextPageToken,omitempty"`
		}
		found := g.where(func(i GCEInstance) bool { return i.Zone == r.PathValue("zone") && name.MatchString(i.Name) })
		found, reply.Next = page(&g.Server, found, r.FormValue("pageToken"), gcePage)
		for _, i := range found {
			reply.Items = append(reply.Items, i.resource(r.FormValue("fields")))
		}
		return reply
	})
}

// resource has the fields that a request's mask names, or all if it has none.
func (i GCEInstance) resource(mask string) map[string]any {
	items := []item{{"cluster-name", i.Cluster}}
	if i.CreatedBy != "" {
		items = append(items, item{"created-by", "projects/123/" + i.CreatedBy})
	}
	fields := map[string]any{
		"id": fmt.Sprint(i.ID), "name": i.Name, "status": i.Status, "metadata": metadata{items}, "networkInterfaces": i.Interfaces,
		"scheduling": map[string]string{"provisioningModel": map[bool]string{false: "STANDARD", true: "SPOT"}[i.Spot]},
		"tags":       map[string][]string{"items": i.Tags}, "labels": i.Labels,
	}
	asked := strings.FieldsFunc(mask, func(r rune) bool { return strings.ContainsRune("(,)", r) })
	maps.DeleteFunc(fields, func(name string, _ any) bool { return mask != "" && !slices.Contains(asked, name) })
	return fields
}

func (g *GCE) listMembers(w http.ResponseWriter, r *http.Request) {
	group := path.Join(r.PathValue("scope"), r.PathValue("place"), "instanceGroupManagers", r.PathValue("name"))
	type member struct {
		ID      uint64            `json:"id,string"`
		Version map[string]string `json:"version"`
	}
	g.answer(w, r, Call{"listManagedInstances", []string{r.PathValue("name")}}, func() any {
		var reply struct {
			Members []member `json:"managedInstances,omitempty"`
			Next    string   `json:"nextPageToken,omitempty"`
		}
		found := g.where(func(i GCEInstance) bool { return i.MemberOf == group })
		if len(found) == 0 {
			return nil
		}
		found, reply.Next = page(&g.Server, found, r.FormValue("pageToken"), gcePage)
		for _, i := range found {
			reply.Members = append(reply.Members, member{i.ID, map[string]string{"instanceTemplate": computeURL + i.Template}})
		}
		return reply
	})
}

func (g *GCE) getTemplate(w http.ResponseWriter, r *http.Request) {
	type properties struct {
		Metadata metadata            `json:"metadata"`
		Tags     map[string][]string `json:"tags"`
	}
	g.answer(w, r, Call{"instanceTemplates.get", []string{r.PathValue("name")}}, func() any {
		_, name, _ := strings.Cut(r.URL.Path, Project+"/")
		template, exists := g.templates[name]
		if !exists {
			return nil
		}
		return map[string]properties{"properties": {
			metadata{[]item{{"cluster-name", template.Cluster}, {"kops-k8s-io-instance-group-name", template.Group}}},
			map[string][]string{"items": template.Tags},
		}}
	})
}

func googleMishap(w http.ResponseWriter, mishap Mishap) (happened bool) {
	switch mishap {
	case Throttle:
		googleError(w, http.StatusForbidden, "rateLimitExceeded")
	case Deny:
		googleError(w, http.StatusForbidden, "forbidden")
	case Fail, Hang:
		googleError(w, http.StatusInternalServerError, "backendError")
	case None:
	}
	return mishap != None
}

func googleError(w http.ResponseWriter, status int, reason string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"code":%d,"message":"from the stand-in","errors":[{"reason":%q}]}}`, status, reason)
}
