package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/nearside-operator/nearside/internal/ledger"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const reportsPath = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"

// hugeExponent matches quantities such as "1e-999999999", which take minutes to parse.
var hugeExponent = regexp.MustCompile(`"[-+0-9.]+[eE][-+]?[0-9]{3,}"`)

// published is all that is kept of a NodeResourceTopology. It is immutable.
type published struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	// report is nil if the object could not be read, and err says why.
	report    *ledger.Report
	err       error
	resources []corev1.ResourceName
	// ours is set when our exporter wrote it, so its pod tells whether it is current.
	ours bool
}

func (p *published) DeepCopyObject() runtime.Object {
	clone := *p
	return &clone
}

// wireReport is a NodeResourceTopology with its costly and fallible part left unparsed.
type wireReport struct {
	Metadata struct {
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion"`
		Labels          struct {
			ManagedBy string `json:"app.kubernetes.io/managed-by"`
		} `json:"labels"`
	} `json:"metadata"`
	Attributes       v1alpha2.AttributeList `json:"attributes"`
	TopologyPolicies []string               `json:"topologyPolicies"`
	Zones            json.RawMessage        `json:"zones"`

	// A failed watch sends a Status in the object's place.
	Code    int32               `json:"code"`
	Reason  metav1.StatusReason `json:"reason"`
	Message string              `json:"message"`
}

func (w *wireReport) compact() *published {
	p := newPublished(w.decode())
	p.ours = w.Metadata.Labels.ManagedBy == wellknown.ManagedBy
	p.Name, p.ResourceVersion = w.Metadata.Name, w.Metadata.ResourceVersion
	return p
}

func (w *wireReport) decode() (*numa.Report, error) {
	nrt := &v1alpha2.NodeResourceTopology{Attributes: w.Attributes, TopologyPolicies: w.TopologyPolicies}
	nrt.Name = w.Metadata.Name
	// The standard zones only repeat what our own attributes say.
	if !slices.Contains(w.Attributes, v1alpha2.AttributeInfo{Name: numa.AttributeFormat, Value: strconv.Itoa(numa.Format)}) {
		if len(w.Zones) > numa.MaxReportBytes {
			return nil, fmt.Errorf("report of node %q: its zones have %d bytes; the limit is %d", nrt.Name, len(w.Zones), numa.MaxReportBytes)
		}
		if hugeExponent.Match(w.Zones) {
			return nil, fmt.Errorf("report of node %q: a quantity has an exponent of three digits or more", nrt.Name)
		}
		if err := json.Unmarshal(w.Zones, &nrt.Zones); err != nil {
			return nil, fmt.Errorf("report of node %q: zones: %w", nrt.Name, err)
		}
	}
	return numa.Decode(nrt)
}

func newPublished(report *numa.Report, err error) *published {
	if err != nil {
		return &published{err: err}
	}
	state, err := numa.NewNode(report)
	if err != nil {
		return &published{err: err}
	}
	compact := &ledger.Report{State: state, Foreign: report.Foreign}
	if report.Foreign {
		compact.Fingerprint, compact.FingerprintMethod = report.Fingerprint, report.FingerprintMethod
	}
	for i := range report.Pods {
		if pod := &report.Pods[i]; !report.Foreign && !pod.Ended {
			compact.Pods = append(compact.Pods, pod.UID)
		}
	}
	return &published{report: compact, resources: state.Resources()}
}

// reportSource lists and watches NodeResourceTopologies. A typed client would
// hold every object in full, and would fail a whole list for one bad quantity.
type reportSource struct{ client rest.Interface }

// IsWatchListSemanticsUnSupported makes the informer begin with a list.
func (reportSource) IsWatchListSemanticsUnSupported() bool { return true }

func (s reportSource) open(ctx context.Context, options metav1.ListOptions) (io.ReadCloser, error) {
	return s.client.Get().AbsPath(reportsPath).SetHeader("Accept", runtime.ContentTypeJSON).
		VersionedParams(&options, scheme.ParameterCodec).Stream(ctx)
}

func (s reportSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	body, err := s.open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return decodeList(json.NewDecoder(body))
}

// decodeList compacts each item as it is read, so that a large fleet's list is never in memory.
func decodeList(decoder *json.Decoder) (*metav1.List, error) {
	list := &metav1.List{}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		switch key {
		case "items":
			list.Items, err = decodeItems(decoder)
		case "metadata":
			err = decoder.Decode(&list.ListMeta)
		default:
			err = decoder.Decode(&json.RawMessage{})
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := decoder.Token()
	return list, err
}

func decodeItems(decoder *json.Decoder) ([]runtime.RawExtension, error) {
	if open, err := decoder.Token(); open == nil {
		return nil, err
	}
	var items []runtime.RawExtension
	for decoder.More() {
		var item wireReport
		if err := decoder.Decode(&item); broken(err) {
			return nil, err
		}
		items = append(items, runtime.RawExtension{Object: item.compact()})
	}
	_, err := decoder.Token()
	return items, err
}

// broken tells a failed stream from one object with a field of the wrong type,
// which the decoder skips.
func broken(err error) bool {
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err != nil && !mistyped
}

func (s reportSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := s.open(ctx, options)
	if err != nil {
		return nil, err
	}
	events := newEventDecoder(body)
	return watch.NewStreamWatcher(events, events), nil
}

type eventDecoder struct {
	body    io.Closer
	decoder *json.Decoder
}

func newEventDecoder(body io.ReadCloser) *eventDecoder {
	return &eventDecoder{body: body, decoder: json.NewDecoder(body)}
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object wireReport      `json:"object"`
	}
	if err := d.decoder.Decode(&event); broken(err) {
		return "", nil, err
	}
	if o := &event.Object; event.Type == watch.Error {
		return event.Type, &metav1.Status{Status: metav1.StatusFailure, Code: o.Code, Reason: o.Reason, Message: o.Message}, nil
	}
	return event.Type, event.Object.compact(), nil
}

func (d *eventDecoder) Close() { _ = d.body.Close() }

func (*eventDecoder) AsObject(err error) runtime.Object {
	return &metav1.Status{Status: metav1.StatusFailure, Message: "reading the watch of NodeResourceTopologies: " + err.Error()}
}
