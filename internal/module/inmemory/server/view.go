package server

import (
	"cmp"
	"fmt"
	"mime"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

// view is the form in which a client wants objects: whole, only their metadata, or as a table.
type view struct {
	kind              *store.Kind
	asTable, metadata bool
	// wholeRows is for clients that sort a table themselves.
	wholeRows bool
}

func (r *request) view() view {
	first, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
	_, parameters, _ := mime.ParseMediaType(first) // anything else gets whole objects
	return view{
		kind: r.key.Kind, asTable: parameters["as"] == "Table", metadata: strings.HasPrefix(parameters["as"], "PartialObjectMetadata"),
		wholeRows: r.URL.Query().Get("includeObject") == string(metav1.IncludeObject),
	}
}

func metaType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metav1.SchemeGroupVersion.String(), Kind: kind}
}

func metadataOf(obj store.Object) *metav1.PartialObjectMetadata {
	partial := meta.AsPartialObjectMetadata(obj)
	partial.TypeMeta = metaType("PartialObjectMetadata")
	return partial
}

func (v view) one(obj store.Object) runtime.Object {
	switch {
	case v.asTable:
		return v.table([]store.Object{obj}, metav1.ListMeta{ResourceVersion: obj.GetResourceVersion()})
	case v.metadata:
		return metadataOf(obj)
	}
	return obj
}

func (v view) event(kind watch.EventType, obj store.Object) runtime.Object {
	if v.asTable && kind == watch.Bookmark {
		return v.table(nil, metav1.ListMeta{ResourceVersion: obj.GetResourceVersion()})
	}
	return v.one(obj)
}

func (v view) many(objects []store.Object, position metav1.ListMeta) runtime.Object {
	if v.asTable {
		return v.table(objects, position)
	}
	list := &metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: v.kind.GroupVersion().String(), Kind: v.kind.Kind + "List"}, ListMeta: position}
	if v.metadata {
		list.TypeMeta = metaType("PartialObjectMetadataList")
	}
	list.Items = make([]runtime.RawExtension, len(objects))
	for i, obj := range objects {
		list.Items[i].Object = v.one(obj)
	}
	return list
}

// cell is one value of a row, with its column.
type cell struct {
	column, value string
	wide          bool
}

func (v view) table(objects []store.Object, position metav1.ListMeta) *metav1.Table {
	t := &metav1.Table{TypeMeta: metaType("Table"), ListMeta: position, Rows: make([]metav1.TableRow, len(objects))}
	for _, c := range cellsOf(v.kind.New()) {
		column := metav1.TableColumnDefinition{Name: c.column, Type: "string"}
		if c.wide {
			column.Priority = 1
		}
		t.ColumnDefinitions = append(t.ColumnDefinitions, column)
	}
	t.ColumnDefinitions[0].Format = "name"
	for i, obj := range objects {
		for _, c := range cellsOf(obj) {
			t.Rows[i].Cells = append(t.Rows[i].Cells, cmp.Or(c.value, "<none>"))
		}
		t.Rows[i].Object.Object = metadataOf(obj)
		if v.wholeRows {
			t.Rows[i].Object.Object = obj
		}
	}
	return t
}

func cellsOf(obj store.Object) []cell {
	name, age := cell{column: "Name", value: obj.GetName()}, cell{column: "Age", value: table.ConvertToHumanReadableDateType(obj.GetCreationTimestamp())}
	switch obj := obj.(type) {
	case *corev1.Node:
		return []cell{
			name, {column: "Status", value: nodeStatus(obj)}, {column: "Roles", value: nodeRoles(obj)}, age,
			{column: "Version", value: obj.Status.NodeInfo.KubeletVersion}, {column: "Internal-IP", value: nodeAddress(obj), wide: true},
		}
	case *corev1.Pod:
		ready, status := podStatus(obj)
		return []cell{name, {column: "Ready", value: ready}, {column: "Status", value: status}, age, {column: "Node", value: obj.Spec.NodeName, wide: true}}
	case *corev1.Namespace:
		return []cell{name, {column: "Status", value: string(obj.Status.Phase)}, age}
	}
	return []cell{name, age}
}

func nodeStatus(node *corev1.Node) string {
	status := "NotReady"
	if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		status = "Ready"
	}
	if node.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	return status
}

func nodeRoles(node *corev1.Node) string {
	var roles []string
	for key := range node.Labels {
		if role, isRole := strings.CutPrefix(key, "node-role.kubernetes.io/"); isRole {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	return strings.Join(roles, ",")
}

func nodeAddress(node *corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

func podStatus(pod *corev1.Pod) (ready, status string) {
	count, status := 0, string(pod.Status.Phase)
	for _, container := range pod.Status.ContainerStatuses {
		if container.Ready {
			count++
		} else if container.State.Waiting != nil {
			status = container.State.Waiting.Reason
		}
	}
	if pod.DeletionTimestamp != nil {
		status = "Terminating"
	}
	return fmt.Sprintf("%d/%d", count, len(pod.Spec.Containers)), status
}
