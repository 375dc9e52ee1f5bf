// Package limits refuses input that would cost far more to parse than its size suggests.
// Its checks take bytes and run before the parser does, so they suit any parser.
package limits

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Limits on a YAML or JSON file that a person wrote, or that kubectl or Helm printed.
const (
	// MaxFileSize limits its bytes.
	MaxFileSize = 32 << 20
	// MaxValues limits its keys and values, with every alias expanded.
	MaxValues = 1_000_000
	// MaxAliasedSize limits the text that its aliases repeat.
	MaxAliasedSize = 8 << 20
)

// Limits on all input.
const (
	// MaxDepth limits the nesting of lists and mappings. Large CustomResourceDefinitions reach about 50.
	MaxDepth = 100
	// MaxAmountLength limits the characters of a quantity.
	MaxAmountLength = 64
	// MaxExponent limits the exponent of a quantity, whose parser computes ten to that power.
	MaxExponent = 999

	// A document may decode to maxGrowth times its size, or to minDecodedSize if that is more.
	// Real objects grow about threefold, but "{}" becomes a pod of over a kilobyte.
	maxGrowth      = 10
	minDecodedSize = 256 << 20
)

var (
	errTooDeep       = fmt.Errorf("lists and mappings are nested more than %d deep; flatten them", MaxDepth)
	errTooManyValues = fmt.Errorf("it has more than %d keys and values; split it", MaxValues)
)

// ParseAmount is [resource.ParseQuantity] for text that cannot be trusted.
func ParseAmount(text string) (resource.Quantity, error) {
	if err := CheckAmount(text); err != nil {
		return resource.Quantity{}, err
	}
	amount, err := resource.ParseQuantity(text)
	if err != nil {
		return amount, fmt.Errorf("want an amount such as 4, 500m or 16Gi, found %q", text)
	}
	return amount, nil
}

// CheckAmount refuses only text that would be costly to parse as a quantity. It is for text that another parser gets.
func CheckAmount(text string) error {
	if len(text) > MaxAmountLength {
		return fmt.Errorf("an amount has at most %d characters, found %.20q and more", MaxAmountLength, text)
	}
	i := strings.LastIndexAny(text, "eE")
	if i < 0 {
		return nil
	}
	// ParseInt gives 0 for what is no number, such as the i of Ei, and the nearest bound for one that is too long.
	exponent, _ := strconv.ParseInt(text[i+1:], 10, 32)
	if exponent > MaxExponent || exponent < -MaxExponent {
		return fmt.Errorf("the exponent of %q is past %d; write the amount without one", text, MaxExponent)
	}
	return nil
}
