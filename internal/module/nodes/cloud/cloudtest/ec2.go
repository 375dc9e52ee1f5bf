package cloudtest

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// LabelTag begins the key of a tag that stands for a label.
const LabelTag = "k8s.io/cluster-autoscaler/node-template/label/"

// EC2 is a stand-in for DescribeInstances.
type EC2 struct {
	Server
	instances map[string]EC2Instance
	disrupted string
}

// EC2Instance is an instance. Its methods return changed copies.
type EC2Instance struct {
	ID         string         `xml:"instanceId"`
	Zone       string         `xml:"placement>availabilityZone"`
	State      string         `xml:"instanceState>name"`
	Lifecycle  string         `xml:"instanceLifecycle,omitempty"`
	DNSName    string         `xml:"privateDnsName"`
	Tags       []Tag          `xml:"tagSet>item"`
	Interfaces []EC2Interface `xml:"networkInterfaceSet>item"`
}

// Tag is a tag of an EC2 instance.
type Tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

// EC2Interface is a network interface.
type EC2Interface struct {
	Device int          `xml:"attachment>deviceIndex"`
	Card   int          `xml:"attachment>networkCardIndex"`
	IPv4   []ipv4Prefix `xml:"ipv4PrefixSet>item"`
	IPv6   []ipv6Prefix `xml:"ipv6PrefixSet>item"`
}

type ipv4Prefix struct {
	Prefix string `xml:"ipv4Prefix"`
}

type ipv6Prefix struct {
	Prefix string `xml:"ipv6Prefix"`
}

// NewEC2Instance returns a running instance of a cluster.
func NewEC2Instance(id, cluster string) EC2Instance {
	return EC2Instance{ID: id, Zone: Region + "a", State: "running"}.Tagged("kubernetes.io/cluster/"+cluster, "owned")
}

// Tagged adds a tag.
func (i EC2Instance) Tagged(key, value string) EC2Instance {
	i.Tags = append(slices.Clip(i.Tags), Tag{key, value})
	return i
}

// Labelled adds the tag for a label.
func (i EC2Instance) Labelled(key, value string) EC2Instance { return i.Tagged(LabelTag+key, value) }

// Attached adds an interface with prefixes of either family.
func (i EC2Instance) Attached(card, device int, prefixes ...string) EC2Instance {
	nic := EC2Interface{Card: card, Device: device}
	for _, prefix := range prefixes {
		if slices.Contains([]byte(prefix), ':') {
			nic.IPv6 = append(nic.IPv6, ipv6Prefix{prefix})
		} else {
			nic.IPv4 = append(nic.IPv4, ipv4Prefix{prefix})
		}
	}
	i.Interfaces = append(slices.Clip(i.Interfaces), nic)
	return i
}

// ProviderID is the ID of the instance's Node.
func (i EC2Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// NewEC2 starts an EC2 with no instances.
func NewEC2() *EC2 {
	e := &EC2{instances: map[string]EC2Instance{}}
	e.start(http.HandlerFunc(e.serve))
	return e
}

// Put adds or replaces instances.
func (e *EC2) Put(instances ...EC2Instance) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, instance := range instances {
		e.instances[instance.ID] = instance
	}
}

// Disrupt makes a zone fail as EC2's reference describes: only calls that list instance IDs, all of other zones, still work.
func (e *EC2) Disrupt(zone string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.disrupted = zone
}

func (e *EC2) serve(w http.ResponseWriter, r *http.Request) {
	listed, filtered := formList(r, "InstanceId."), formList(r, "Filter.1.Value.")
	action := r.PostFormValue("Action")
	limit, _ := strconv.Atoi(r.PostFormValue("MaxResults"))
	switch mishap := e.receive(r, signedForAWS(r), action, slices.Concat(listed, filtered)...); {
	case mishap == Throttle:
		ec2Error(w, http.StatusServiceUnavailable, "RequestLimitExceeded")
	case mishap == Deny:
		ec2Error(w, http.StatusForbidden, "UnauthorizedOperation")
	case mishap == Fail:
		ec2Error(w, http.StatusInternalServerError, "InternalError")
	case action != "DescribeInstances" || r.PostFormValue("Version") != "2016-11-15":
		ec2Error(w, http.StatusBadRequest, "InvalidAction")
	case len(listed) > 0 && limit > 0:
		ec2Error(w, http.StatusBadRequest, "InvalidParameterCombination")
	case len(listed) == 0 && (r.PostFormValue("Filter.1.Name") != "instance-id" || limit < 5 || limit > 1000):
		ec2Error(w, http.StatusBadRequest, "InvalidParameterValue")
	case len(filtered) > 200:
		ec2Error(w, http.StatusBadRequest, "FilterLimitExceeded")
	default:
		e.describe(w, listed, filtered, r.PostFormValue("NextToken"), max(limit, len(listed)))
	}
}

func (e *EC2) describe(w http.ResponseWriter, listed, filtered []string, token string, limit int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.disrupted != "" && (len(listed) == 0 || slices.ContainsFunc(listed, func(id string) bool { return e.instances[id].Zone == e.disrupted })) {
		ec2Error(w, http.StatusServiceUnavailable, "Unavailable")
		return
	}
	found := map[string]EC2Instance{}
	var unknown []string
	for _, id := range slices.Concat(listed, filtered) {
		if instance, exists := e.instances[id]; exists {
			found[id] = instance
		} else if slices.Contains(listed, id) {
			unknown = append(unknown, id)
		}
	}
	if len(unknown) > 0 {
		ec2Message(w, http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance IDs '"+strings.Join(unknown, ", ")+"' do not exist")
		return
	}
	type reservation struct {
		Instances []EC2Instance `xml:"instancesSet>item"`
	}
	var reply struct {
		XMLName      xml.Name      `xml:"http://ec2.amazonaws.com/doc/2016-11-15/ DescribeInstancesResponse"`
		Reservations []reservation `xml:"reservationSet>item"`
		NextToken    string        `xml:"nextToken,omitempty"`
	}
	ids := slices.Sorted(maps.Keys(found))
	slices.Reverse(ids) // not the order of the question
	ids, reply.NextToken = page(&e.Server, ids, token, limit)
	for together := range slices.Chunk(ids, 2) {
		var next reservation
		for _, id := range together {
			next.Instances = append(next.Instances, found[id])
		}
		reply.Reservations = append(reply.Reservations, next)
	}
	_ = xml.NewEncoder(w).Encode(reply) // fails only if the client has left
}

func formList(r *http.Request, prefix string) (values []string) {
	for {
		value := r.PostFormValue(prefix + strconv.Itoa(len(values)+1))
		if value == "" {
			return values
		}
		values = append(values, value)
	}
}

func ec2Error(w http.ResponseWriter, status int, code string) {
	ec2Message(w, status, code, "from the stand-in")
}

func ec2Message(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors><RequestID>1</RequestID></Response>", code, message)
}
