// Package keyrules judges the Key=Value texts of Slurm's files against a [Policy]. Its errors name the line and the key.
// The policies themselves are in the packages confpolicy and nodeconf.
package keyrules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Policy says what one text may hold.
type Policy struct {
	Kind slurmconf.Kind
	// Extra lists keys that Muster adds to Slurm's own.
	Extra []string
	// Refused gives the reason for each key that may not be set.
	Refused map[string]string
	// Rules gives the rule for each key whose values are checked.
	Rules map[string]Rule
	// Repeatable keys keep every value. Of any other key the last value counts, as in Slurm.
	Repeatable []string
}

// Canonical returns a key in the manual's spelling, and whether the charm knows the key.
func (p Policy) Canonical(key string) (canonical string, known bool) {
	for _, extra := range p.Extra {
		if strings.EqualFold(key, extra) {
			return extra, true
		}
	}
	return p.Kind.Canonical(key)
}

// Judge returns why a key or its value is not allowed. The key must be in its canonical spelling for its rule to apply.
func (p Policy) Judge(param slurmconf.Param) error {
	for key, reason := range p.Refused {
		if param.Is(key) {
			return param.Errorf("%s", reason)
		}
	}
	if scalar.IsBlank(param.Value) {
		return param.Errorf("has no value")
	}
	if rule := p.Rules[param.Key]; rule != nil {
		if reason := rule(param.Value); reason != "" {
			return param.Errorf("%s", reason)
		}
	}
	return nil
}

// Clean gives keys their canonical spelling, judges them, and drops all but the last of a repeated key.
// It keeps up to [MaxUnknown] keys that the charm does not know.
func (p Policy) Clean(params slurmconf.Params) (slurmconf.Params, error) {
	var cleaned slurmconf.Params
	unknown := 0
	for _, param := range params {
		key, known := p.Canonical(param.Key)
		param.Key = key
		if !known {
			unknown++
		}
		if unknown > MaxUnknown {
			first, _ := p.FirstUnknown(cleaned)
			return nil, p.Unknown(first)
		}
		if err := p.Judge(param); err != nil {
			return nil, err
		}
		if !param.Is(p.Repeatable...) {
			cleaned = slices.DeleteFunc(cleaned, func(earlier slurmconf.Param) bool { return earlier.Is(param.Key) })
		}
		cleaned = append(cleaned, param)
	}
	return cleaned, nil
}

// Flat parses and cleans a text in which line breaks mean nothing.
func (p Policy) Flat(text string) (slurmconf.Params, error) {
	records, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return p.Clean(slices.Concat(records...))
}

// Read is like [Policy.Flat], and also refuses keys that the installed Slurm does not know. Errors start with option.
func (p Policy) Read(installed Slurm, option, text string) (slurmconf.Params, error) {
	params, err := p.Flat(text)
	if err == nil {
		err = p.CheckKnown(installed, params)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", option, err)
	}
	return params, nil
}
