package text_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/text"
)

var _ = It("cuts text between characters, and only when it is too long", func() {
	Expect(text.Cut("café", 5)).To(Equal("café"))
	Expect(text.Cut("café", 4)).To(Equal("caf..."))
})

var _ = It("lists a few names, and counts the rest", func() {
	Expect(text.Some([]string{"a", "b"}, 2)).To(Equal("a, b"))
	Expect(text.Some([]string{"a", "b", "c"}, 2)).To(Equal("a, b and 1 more"))
})
