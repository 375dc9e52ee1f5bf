package cache

import (
	"bufio"
	"context"
	"encoding/json"
	"io"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/nearside-operator/nearside/internal/numa"
)

const reportsPath = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"

// reportSource lists and watches NodeResourceTopologies. A typed client would hold every object in full.
type reportSource struct{ client rest.Interface }

func (s reportSource) open(ctx context.Context, options metav1.ListOptions) (io.ReadCloser, error) {
	return s.client.Get().AbsPath(reportsPath).SetHeader("Accept", runtime.ContentTypeJSON).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
}

func (s reportSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	body, err := s.open(ctx, options)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return decodeList(json.NewDecoder(body))
}

// decodeList compacts each item as it is read, so that a large cluster's list is never in memory.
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
		var item numa.Topology
		if err := decoder.Decode(&item); err != nil {
			return nil, err
		}
		items = append(items, runtime.RawExtension{Object: compact(&item)})
	}
	_, err := decoder.Token()
	return items, err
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

// eventDecoder reads a watch, in which the API server gives each event one line.
type eventDecoder struct {
	body  io.Closer
	lines *bufio.Reader
}

func newEventDecoder(body io.ReadCloser) *eventDecoder {
	return &eventDecoder{body: body, lines: bufio.NewReader(body)}
}

// ownEvent is what is needed of a report in our format, whose standard zones only repeat its attributes.
type ownEvent struct {
	Type   watch.EventType `json:"type"`
	Object struct {
		Metadata struct {
			Name            string            `json:"name"`
			ResourceVersion string            `json:"resourceVersion"`
			Labels          map[string]string `json:"labels"`
		} `json:"metadata"`
		Attributes v1alpha2.AttributeList `json:"attributes"`
	} `json:"object"`
}

// Decode reads as little as it can of a report in our format, since every pinned pod causes one.
func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	line, err := d.lines.ReadBytes('\n')
	if err != nil {
		return "", nil, err
	}
	var event ownEvent
	if json.Unmarshal(line, &event) != nil || !numa.InOwnFormat(event.Object.Attributes) {
		return decodeAnyEvent(line)
	}
	var topology numa.Topology
	meta := event.Object.Metadata
	topology.Name, topology.ResourceVersion, topology.Labels = meta.Name, meta.ResourceVersion, meta.Labels
	topology.Attributes = event.Object.Attributes
	return event.Type, compact(&topology), nil
}

// decodeAnyEvent also reads a watch's error, another exporter's report, and a malformed one.
func decodeAnyEvent(line []byte) (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := json.Unmarshal(line, &event); err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		status := &metav1.Status{}
		return event.Type, status, json.Unmarshal(event.Object, status)
	}
	var topology numa.Topology
	if err := topology.UnmarshalJSON(event.Object); err != nil {
		return "", nil, err
	}
	return event.Type, compact(&topology), nil
}

func (d *eventDecoder) Close() { _ = d.body.Close() }

func (*eventDecoder) AsObject(err error) runtime.Object {
	return &metav1.Status{Status: metav1.StatusFailure, Message: "reading the watch of NodeResourceTopologies: " + err.Error()}
}
