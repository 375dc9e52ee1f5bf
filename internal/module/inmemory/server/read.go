package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	internalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

// MaxWatches limits the open watches of one cluster.
const MaxWatches = 1000

func (r *request) readOptions(into runtime.Object) error {
	if err := internalscheme.ParameterCodec.DecodeParameters(r.URL.Query(), metav1.SchemeGroupVersion, into); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}

func (r *request) selection() (store.Selection, *internalversion.ListOptions, error) {
	options := &internalversion.ListOptions{}
	if err := r.readOptions(options); err != nil {
		return store.Selection{}, nil, err
	}
	if faults := validation.ValidateListOptions(options, true); len(faults) > 0 {
		return store.Selection{}, nil, apierrors.NewInvalid(metav1.SchemeGroupVersion.WithKind("ListOptions").GroupKind(), "", faults)
	}
	selection := store.Selection{Kind: r.key.Kind, Namespace: r.key.Namespace, Labels: options.LabelSelector, Fields: options.FieldSelector}
	if r.key.Name != "" {
		selection.Fields = fields.OneTermEqualSelector(metav1.ObjectNameField, r.key.Name)
	}
	if selection.Fields != nil {
		known := store.Fields(r.key.Kind.New())
		for _, term := range selection.Fields.Requirements() {
			if !known.Has(term.Field) {
				return store.Selection{}, nil, apierrors.NewBadRequest(fmt.Sprintf("%s cannot be selected by the field %.80q", r.key.Kind.Resource, term.Field))
			}
		}
	}
	return selection, options, nil
}

func (r *request) get() error {
	obj, err := r.cluster.Store.Get(r.key)
	return r.answer(http.StatusOK, obj, err)
}

func (r *request) answer(code int, obj store.Object, err error) error {
	if err != nil {
		return err
	}
	return writeJSON(r.w, code, r.view().one(obj))
}

func (r *request) list() error {
	selection, options, err := r.selection()
	if err != nil {
		return err
	}
	page := store.Page{Limit: options.Limit, Continue: options.Continue}
	if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact {
		page.Version = options.ResourceVersion
	}
	objects, position, err := r.cluster.Store.ListPage(selection, page)
	if err != nil {
		return err
	}
	return writeJSON(r.w, http.StatusOK, r.view().many(objects, position))
}

func (r *request) watch() error {
	selection, options, err := r.selection()
	if err != nil {
		return err
	}
	defer r.watches.Add(-1)
	if r.watches.Add(1) > MaxWatches {
		return apierrors.NewTooManyRequests(fmt.Sprintf("an in-memory cluster serves at most %d watches; close some", MaxWatches), 0)
	}
	first, after := r.firstEvents(selection, options)
	watcher, err := r.cluster.Store.Watch(selection, after)
	if err != nil {
		return err
	}
	const longest = 3600
	seconds := int64(longest)
	if options.TimeoutSeconds != nil && *options.TimeoutSeconds > 0 {
		seconds = min(*options.TimeoutSeconds, longest)
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(seconds)*time.Second)
	defer cancel()
	r.w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	if r.send(first...) {
		r.follow(ctx, watcher, options.AllowWatchBookmarks)
	}
	return nil
}

// firstEvents returns the events that stand for the present state, if the client wants them, and the version to go on from.
func (r *request) firstEvents(selection store.Selection, options *internalversion.ListOptions) ([]watch.Event, string) {
	asked := options.SendInitialEvents
	if asked != nil && !*asked || asked == nil && options.ResourceVersion != "" && options.ResourceVersion != "0" {
		return nil, options.ResourceVersion
	}
	objects, position, _ := r.cluster.Store.ListPage(selection, store.Page{}) // the present can always be listed
	events := make([]watch.Event, 0, len(objects)+1)
	for _, obj := range objects {
		events = append(events, watch.Event{Type: watch.Added, Object: obj})
	}
	if asked != nil && options.AllowWatchBookmarks {
		events = append(events, r.bookmark(position.ResourceVersion, map[string]string{metav1.InitialEventsAnnotationKey: "true"}))
	}
	return events, position.ResourceVersion
}

func (r *request) bookmark(version string, annotations map[string]string) watch.Event {
	obj := r.key.Kind.New()
	obj.SetResourceVersion(version)
	obj.SetAnnotations(annotations)
	return watch.Event{Type: watch.Bookmark, Object: obj}
}

func (r *request) follow(ctx context.Context, watcher *store.Watcher, bookmarks bool) {
	ticks := time.NewTicker(cloud.LeasePeriod)
	defer ticks.Stop()
	marked := watcher.Version()
	for {
		events, more, err := watcher.Next()
		if err != nil {
			r.send(watch.Event{Type: watch.Error, Object: statusOf(err)})
			return
		}
		if len(events) > 0 && !r.send(events...) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-more:
		case now := <-ticks.C:
			if !r.cluster.Serving() || bookmarks && marked != watcher.Version() && !r.send(r.bookmark(watcher.Version(), nil)) {
				return
			}
			marked = watcher.Version()
			r.cluster.Heartbeat(r.key.Kind, now)
		}
	}
}

// send reports whether the client is still there, and reading.
func (r *request) send(events ...watch.Event) bool {
	control, encoder, view := http.NewResponseController(r.w), json.NewEncoder(r.w), r.view()
	for _, event := range events {
		if obj, ok := event.Object.(store.Object); ok {
			event.Object = view.event(event.Type, obj)
		}
		if control.SetWriteDeadline(time.Now().Add(writeTimeout)) != nil ||
			encoder.Encode(metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Object: event.Object}}) != nil {
			return false
		}
	}
	return control.Flush() == nil && control.SetWriteDeadline(time.Time{}) == nil
}
