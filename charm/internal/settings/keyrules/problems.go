package keyrules

import (
	"fmt"
	"strings"
)

// Problems is all that is wrong with a text.
type Problems []error //nolint:errname // The name says that it is a list.

func (p Problems) Error() string {
	if len(p) == 1 {
		return p[0].Error()
	}
	const most = 200
	texts := make([]string, min(len(p), most))
	for i := range texts {
		texts[i] = p[i].Error()
	}
	return fmt.Sprintf("%d problems: %s", len(p), strings.Join(texts, " | "))
}

// Unwrap returns the problems, for [errors.Is].
func (p Problems) Unwrap() []error { return p }

// Add appends err, unless it is nil.
func (p *Problems) Add(err error) {
	if err != nil {
		*p = append(*p, err)
	}
}

// Of returns the problems as an error that starts with option, or nil if there are none.
func (p Problems) Of(option string) error {
	if len(p) == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", option, p)
}
