package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

// MaxBodyBytes limits a request's body, as a real API server does.
const MaxBodyBytes = 3 << 20

var codecs = serializer.NewCodecFactory(store.Scheme)

func (r *request) body() ([]byte, error) {
	_ = http.NewResponseController(r.w).SetReadDeadline(time.Now().Add(writeTimeout)) // our connections all have deadlines
	data, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the limit is %d bytes", MaxBodyBytes))
	}
	return data, err
}

func (r *request) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a bad one counts as none
	return cmp.Or(mediaType, runtime.ContentTypeJSON)
}

func unsupportedMediaType(mediaType string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusUnsupportedMediaType, Reason: metav1.StatusReasonUnsupportedMediaType,
		Message: fmt.Sprintf("a body of type %.80q cannot be read here", mediaType),
	}}
}

// decode reads JSON, YAML or protobuf into an object, and treats unknown fields as the client has asked.
func (r *request) decode(mediaType string, data []byte, into runtime.Object) error {
	info, known := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), mediaType)
	if !known {
		return unsupportedMediaType(mediaType)
	}
	if err := checkCost(mediaType, data, into); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	decoded, kind, err := info.StrictSerializer.Decode(data, nil, into)
	if strictness := r.URL.Query().Get("fieldValidation"); runtime.IsStrictDecodingError(err) && strictness != metav1.FieldValidationStrict {
		if warning, invalid := utilnet.NewWarningHeader(299, "-", fmt.Sprintf("%.1000s", err)); invalid == nil && strictness != metav1.FieldValidationIgnore {
			r.w.Header().Set("Warning", warning)
		}
		err = nil
	}
	if err == nil && decoded != into {
		err = fmt.Errorf("the body is a %s of %s, which this path does not take", kind.Kind, kind.GroupVersion())
	}
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}

func (r *request) decodeBody(into runtime.Object) error {
	data, err := r.body()
	if err != nil {
		return err
	}
	return r.decode(r.mediaType(), data, into)
}

// place checks that an object belongs where the request puts it.
func (r *request) place(obj store.Object) error {
	if obj.GetNamespace() == "" || !r.key.Kind.Namespaced {
		obj.SetNamespace(r.key.Namespace)
	}
	if obj.GetNamespace() != r.key.Namespace || r.key.Name != "" && obj.GetName() != r.key.Name {
		return apierrors.NewBadRequest("the object's namespace and name must be those in the path")
	}
	return nil
}

func (r *request) mode() store.Mode {
	if r.URL.Query().Has("dryRun") {
		return store.DryRun
	}
	return store.Durable
}

func (r *request) create() error {
	obj := r.key.Kind.New()
	if err := r.decodeBody(obj); err != nil {
		return err
	}
	return r.add(obj)
}

func (r *request) add(obj store.Object) error {
	if err := r.place(obj); err != nil {
		return err
	}
	if r.key.Kind != store.Nodes { // a node registers with its status
		store.CopyStatus(obj, r.key.Kind.New())
	}
	r.cluster.Admit(obj)
	stored, err := r.cluster.Store.Create(obj, r.mode())
	return r.answer(http.StatusCreated, stored, err)
}

func (r *request) update() error {
	wanted := r.key.Kind.New()
	if err := r.decodeBody(wanted); err != nil {
		return err
	}
	return r.replace(func(live store.Object) (store.Object, error) {
		return r.track(live, wanted.DeepCopyObject().(store.Object))
	})
}

// replace stores what change makes of the live object: only its status, or all but that.
func (r *request) replace(change func(live store.Object) (store.Object, error)) error {
	stored, err := r.cluster.Store.Update(r.key, r.mode(), func(live store.Object) (store.Object, error) {
		next, err := change(live)
		if err != nil {
			return nil, err
		}
		if err := r.place(next); err != nil {
			return nil, err
		}
		if r.subresource == "" {
			store.CopyStatus(next, live)
			r.cluster.Admit(next)
			return next, checkPodUpdate(next, live)
		}
		store.CopyStatus(live, next)
		live.SetResourceVersion(next.GetResourceVersion())
		live.SetManagedFields(next.GetManagedFields())
		return live, nil
	})
	return r.answer(http.StatusOK, stored, err)
}

func (r *request) deleteOptions() (options metav1.DeleteOptions, err error) {
	data, err := r.body()
	if err == nil && len(data) > 0 {
		err = r.decode(r.mediaType(), data, &options)
	} else if err == nil {
		err = r.readOptions(&options)
	}
	options.DryRun = append(options.DryRun, r.URL.Query()["dryRun"]...)
	return options, err
}

func (r *request) delete() error {
	options, err := r.deleteOptions()
	if err != nil {
		return err
	}
	last, err := r.cluster.Store.Delete(r.key, options)
	return r.answer(http.StatusOK, last, err)
}

func (r *request) deleteCollection() error {
	selection, _, err := r.selection()
	if err != nil {
		return err
	}
	options, err := r.deleteOptions()
	if err != nil {
		return err
	}
	for _, obj := range r.cluster.Store.List(selection) {
		if _, err := r.cluster.Store.Delete(store.KeyOf(obj), options); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return writeJSON(r.w, http.StatusOK, success(http.StatusOK))
}
