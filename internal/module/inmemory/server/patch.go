package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/applyconfigurations"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

// maxPatchOperations limits a JSON patch.
const maxPatchOperations = 10_000

// patchers turn the JSON of an object, whose type is that of model, into that of the patched one.
var patchers = map[types.PatchType]func(original, patch []byte, model store.Object) ([]byte, error){
	types.JSONPatchType: applyOperations,
	types.MergePatchType: func(original, patch []byte, _ store.Object) ([]byte, error) {
		return jsonpatch.MergePatch(original, patch)
	},
	types.StrategicMergePatchType: func(original, patch []byte, model store.Object) ([]byte, error) {
		return strategicpatch.StrategicMergePatch(original, patch, model)
	},
}

func applyOperations(original, patch []byte, _ store.Object) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, err
	}
	if len(operations) > maxPatchOperations {
		return nil, fmt.Errorf("it has %d operations; the limit is %d", len(operations), maxPatchOperations)
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = MaxBodyBytes
	return operations.ApplyWithOptions(original, options)
}

func (r *request) patch() error {
	patch, err := r.body()
	if err != nil {
		return err
	}
	if types.PatchType(r.mediaType()) == types.ApplyYAMLPatchType {
		return r.apply(patch)
	}
	return r.replace(func(live store.Object) (store.Object, error) {
		next := r.key.Kind.New()
		if err := r.patchInto(next, live, patch); err != nil {
			return nil, err
		}
		return r.track(live, next)
	})
}

// patchInto decodes into next what a patch makes of live.
func (r *request) patchInto(next, live store.Object, patch []byte) error {
	patcher := patchers[types.PatchType(r.mediaType())]
	if patcher == nil {
		return unsupportedMediaType(r.mediaType())
	}
	data, err := json.Marshal(live)
	if err == nil {
		data, err = patcher(data, patch, live)
	}
	if err != nil {
		return apierrors.NewBadRequest("the patch cannot be applied: " + err.Error())
	}
	return r.decode(runtime.ContentTypeJSON, data, next)
}

// schemas take megabytes, so they are loaded by the first server-side apply.
var schemas = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(store.Scheme) })

func (r *request) fieldManager() (*managedfields.FieldManager, error) {
	kind := r.key.Kind
	return managedfields.NewDefaultFieldManager(schemas(), store.Scheme, store.Scheme,
		store.Scheme, kind.GroupVersionKind, kind.GroupVersion(), r.subresource, nil)
}

// track records who changed which fields, from an object's first apply on.
func (r *request) track(live, next store.Object) (store.Object, error) {
	if len(live.GetManagedFields()) == 0 {
		return next, nil
	}
	fields, err := r.fieldManager()
	if err != nil {
		return nil, err
	}
	program, _, _ := strings.Cut(r.UserAgent(), "/")
	return fields.UpdateNoErrors(live, next, cmp.Or(r.URL.Query().Get("fieldManager"), program, "unknown")).(store.Object), nil
}

func (r *request) apply(patch []byte) error {
	manager, force := r.URL.Query().Get("fieldManager"), r.URL.Query().Get("force") == "true"
	if manager == "" {
		return apierrors.NewBadRequest("an apply needs a fieldManager")
	}
	// Only the fields that are present count, which a typed object could not tell.
	intent := &unstructured.Unstructured{}
	if err := checkCost(runtime.ContentTypeYAML, patch, r.key.Kind.New()); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if err := yaml.Unmarshal(patch, intent); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	fields, err := r.fieldManager()
	if err != nil {
		return err
	}
	merge := func(live store.Object) (store.Object, error) {
		merged, err := fields.Apply(live, intent.DeepCopy(), manager, force)
		if _, explained := errors.AsType[*apierrors.StatusError](err); err != nil && !explained {
			err = apierrors.NewBadRequest(err.Error())
		}
		obj, _ := merged.(store.Object) // nil after an error
		return obj, err
	}
	if err := r.replace(merge); !apierrors.IsNotFound(err) || r.subresource != "" {
		return err
	}
	obj, err := merge(r.key.Kind.New())
	if err != nil {
		return err
	}
	if err := r.add(obj); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return r.replace(merge)
}
