package store

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// Selection is some of the objects of one kind. Its empty fields select all.
type Selection struct {
	Kind      *Kind
	Namespace string
	Labels    labels.Selector
	Fields    fields.Selector
}

func (s Selection) matches(obj Object) bool {
	return obj != nil && (s.Namespace == "" || obj.GetNamespace() == s.Namespace) &&
		(s.Labels == nil || s.Labels.Matches(labels.Set(obj.GetLabels()))) &&
		(s.Fields == nil || s.Fields.Empty() || s.Fields.Matches(Fields(obj)))
}

// Page says which part of a list to read. The zero value is the whole list as it is now.
type Page struct {
	Limit int64
	// Continue comes from the previous page.
	Continue string
	// Version asks for the list as it was.
	Version string
}

// List returns the selected objects, in order of namespace and name.
func (s *Store) List(selection Selection) []Object {
	objects, _, _ := s.ListPage(selection, Page{}) // only an old version or a token can be refused
	return objects
}

// ListPage is List by pages, which all show the moment of the first.
func (s *Store) ListPage(selection Selection, page Page) ([]Object, metav1.ListMeta, error) {
	version, last, err := page.position()
	if err != nil {
		return nil, metav1.ListMeta{}, err
	}
	all, version, err := s.snapshot(selection.Kind, version)
	if err != nil {
		return nil, metav1.ListMeta{}, err
	}
	var keys []Key
	for key, obj := range all {
		if key.compare(last) > 0 && selection.matches(obj) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, Key.compare)
	list := metav1.ListMeta{ResourceVersion: formatVersion(version)}
	if page.Limit > 0 && int64(len(keys)) > page.Limit {
		keys, last = keys[:page.Limit], keys[page.Limit-1]
		list.Continue = base64.RawURLEncoding.EncodeToString([]byte(list.ResourceVersion + "/" + last.Namespace + "/" + last.Name))
	}
	objects := make([]Object, len(keys))
	for i, key := range keys {
		objects[i] = all[key]
	}
	return objects, list, nil
}

// position returns the version to read, and the last key that has been read.
func (p Page) position() (version uint64, last Key, err error) {
	if p.Continue == "" {
		version, err = parseVersion(p.Version)
		return version, Key{}, err
	}
	token, err := base64.RawURLEncoding.DecodeString(p.Continue)
	parts := strings.Split(string(token), "/")
	if err != nil || len(parts) != 3 {
		return 0, Key{}, apierrors.NewBadRequest(fmt.Sprintf("%.40q is not a continue token; list again", p.Continue))
	}
	version, err = parseVersion(parts[0])
	return version, Key{Namespace: parts[1], Name: parts[2]}, err
}

// snapshot returns a kind's objects at a version, or at the latest if that is zero. It undoes the later changes.
func (s *Store) snapshot(kind *Kind, version uint64) (map[Key]Object, uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version == 0 {
		version = s.history.latest
	}
	later, err := s.history.since(version)
	if err != nil {
		return nil, 0, err
	}
	objects := make(map[Key]Object, len(s.objects[kind]))
	for key, e := range s.objects[kind] {
		objects[key] = e.object
	}
	for _, c := range slices.Backward(later) {
		if c.key.Kind == kind {
			objects[c.key] = c.before
		}
	}
	return objects, version, nil
}

// Watcher follows the changes to a selection. It is a place in the history, and needs no closing.
type Watcher struct {
	store     *Store
	selection Selection
	version   uint64
}

// Watch returns a watcher of what comes after a version. Without one it begins now.
func (s *Store) Watch(selection Selection, after string) (*Watcher, error) {
	version, err := parseVersion(after)
	if version == 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		version = s.history.latest
	}
	return &Watcher{store: s, selection: selection, version: version}, err
}

// Version is that up to which every event has been returned.
func (w *Watcher) Version() string { return formatVersion(w.version) }

// Next returns the events since the last call, and a channel that is closed when there may be more.
// If the history no longer has them all, the error has status 410.
func (w *Watcher) Next() ([]watch.Event, <-chan struct{}, error) {
	w.store.mu.Lock()
	changes, err := w.store.history.since(w.version)
	changes, more := slices.Clone(changes), w.store.history.grown
	w.store.mu.Unlock()
	if err != nil {
		return nil, nil, err
	}
	var events []watch.Event
	for _, c := range changes {
		w.version++
		if c.key.Kind != w.selection.Kind {
			continue
		}
		switch was, is := w.selection.matches(c.before), w.selection.matches(c.after); {
		case was && is:
			events = append(events, watch.Event{Type: watch.Modified, Object: c.after})
		case is:
			events = append(events, watch.Event{Type: watch.Added, Object: c.after})
		case was:
			gone := copyOf(c.before)
			gone.SetResourceVersion(w.Version())
			events = append(events, watch.Event{Type: watch.Deleted, Object: gone})
		}
	}
	return events, more, nil
}
