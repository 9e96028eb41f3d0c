package keyrules

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// MaxUnknown limits the keys of one text that the charm does not know, since a program is run to ask about each.
const MaxUnknown = 32

// ErrUnchecked means that the installed Slurm could not be asked, so the text is neither good nor bad.
var ErrUnchecked = errors.New("cannot ask the installed Slurm")

// Slurm is the installed Slurm, which may know keys that are newer than the charm.
type Slurm interface {
	// Knows reports whether a file of this kind takes the key. Its error may wrap [ErrUnchecked].
	Knows(kind slurmconf.Kind, param slurmconf.Param) (bool, error)
}

// FirstUnknown returns the first key that the charm does not know.
func (p Policy) FirstUnknown(params slurmconf.Params) (_ slurmconf.Param, found bool) {
	for _, param := range params {
		if _, known := p.Canonical(param.Key); !known {
			return param, true
		}
	}
	return slurmconf.Param{}, false
}

// CheckKnown refuses the first key that neither the charm nor the installed Slurm knows.
func (p Policy) CheckKnown(installed Slurm, params slurmconf.Params) error {
	for _, param := range params {
		if _, known := p.Canonical(param.Key); known {
			continue
		}
		known, err := installed.Knows(p.Kind, param)
		if err != nil {
			return fmt.Errorf("%w: %w", param.Errorf("is not a key that the charm knows"), err)
		}
		if !known {
			return p.Unknown(param)
		}
	}
	return nil
}

// Unknown returns the error for an unknown key, with the best advice that there is.
func (p Policy) Unknown(param slurmconf.Param) error {
	if advice, found := obsoleteKeys[strings.ToLower(param.Key)]; found {
		return param.Errorf("is obsolete; %s", cmp.Or(advice, "remove it"))
	}
	if option := OptionFor(param.Key); option != "" {
		return param.Errorf("does not belong here; set it in %s", option)
	}
	if nearest := p.Kind.Nearest(param.Key); nearest != "" {
		return param.Errorf("is not a known key; did you mean %s?", nearest)
	}
	return param.Errorf("is not a known key")
}

// OptionFor names the option that takes a key, or returns "".
func OptionFor(key string) string {
	for _, place := range []struct {
		kind   slurmconf.Kind
		option string
	}{
		{slurmconf.Global, "slurm-conf-parameters"},
		{slurmconf.Partition, "partition-config"},
		{slurmconf.Node, "node-config"},
		{slurmconf.Cgroup, "cgroup-parameters"},
		{slurmconf.Slurmdbd, "slurmdbd-conf-parameters"},
	} {
		if _, known := place.kind.Canonical(key); known {
			return place.option
		}
	}
	return ""
}
