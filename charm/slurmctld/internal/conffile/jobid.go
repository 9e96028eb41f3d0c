package conffile

import (
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const firstJobIDKey = "FirstJobId"

// Slurm's defaults, and the highest MaxJobId that it takes.
const (
	defaultMaxJobID    = 0x03ff0000
	highestJobID       = 0x03ffffff
	defaultMaxJobCount = 10000
)

// withFirstJobID raises FirstJobId to the floor. A floor near MaxJobId is left out, and the ids wrap round as
// they would without it: Slurm would cut MaxJobCount to the ids that are left, or refuse to start.
func withFirstJobID(globals slurmconf.Params, floor uint32) slurmconf.Params {
	last := min(number(globals.Get("MaxJobId"), defaultMaxJobID), highestJobID)
	jobs := number(globals.Get("MaxJobCount"), defaultMaxJobCount)
	if uint64(floor) <= number(globals.Get(firstJobIDKey), 1) || uint64(floor)+jobs > last {
		return globals
	}
	return globals.With(firstJobIDKey, strconv.FormatUint(uint64(floor), 10))
}

// number reads a whole number as Slurm does, which also takes 0x10 and 10k.
func number(text string, unset uint64) uint64 {
	digits, inKi := strings.CutSuffix(strings.ToLower(text), "k")
	value, err := strconv.ParseUint(digits, 0, 32)
	if err != nil {
		return unset
	}
	if inKi {
		return value << 10
	}
	return value
}

// FirstJobID returns the floor that slurm.conf sets for job ids, which is 1 by default.
func (f Files) FirstJobID() uint32 { return uint32(number(f.Line(firstJobIDKey), 1)) }

// WithoutFirstJobID returns the files less that line. An operator's change of it still shows in the [IDs].
func (f Files) WithoutFirstJobID() Files {
	f[SlurmConf] = strings.Replace(f[SlurmConf], firstJobIDLine(f), "\n", 1)
	return f
}

// SameButFirstJobID reports whether two sets of files differ at most in the floor for job ids.
func (f Files) SameButFirstJobID(other Files) bool {
	return f == other || f.WithoutFirstJobID() == other.WithoutFirstJobID()
}

func firstJobIDLine(f Files) string { return "\n" + firstJobIDKey + "=" + f.Line(firstJobIDKey) + "\n" }
