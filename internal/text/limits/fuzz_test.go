package limits_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// holder has an amount in each kind of place. With recorded for T, the decoder shows which text it takes for amounts.
type holder[T any] struct {
	Plain   T            `json:"a"`
	Pointer *T           `json:"k"`
	ByName  map[string]T `json:"m"`
	Others  []holder[T]  `json:"s"`
	Text    string       `json:"t"`
}

// recorded fails for a costly amount, without parsing it.
type recorded struct{}

type costlyError struct{ error }

func (*recorded) UnmarshalJSON(value []byte) error {
	if value[0] == '{' || value[0] == '[' {
		return nil // the quantity parser stops at the first character
	}
	if err := limits.CheckAmount(strings.TrimSpace(strings.Trim(string(value), `"`))); err != nil {
		return costlyError{err}
	}
	return nil
}

// FuzzCheckDecoding requires that the scanner finds every costly amount that encoding/json would parse.
func FuzzCheckDecoding(f *testing.F) {
	for _, seed := range []string{
		`{"a": "1e99", "k": 1e-99, "t": "1e9999", "m": {"x\"": " 1E+999 "}, "s": [{}, {"s": [{"A": "5m"}]}]}`,
		`{"t": "\\", "\u006b": "1e-1000"}`,
		"{\"\u212a\": 1e1000}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		verdict := limits.CheckDecoding(data, &holder[resource.Quantity]{})
		if _, costly := errors.AsType[costlyError](json.Unmarshal(data, &holder[recorded]{})); costly {
			NewWithT(t).Expect(verdict).To(HaveOccurred())
		}
	})
}
