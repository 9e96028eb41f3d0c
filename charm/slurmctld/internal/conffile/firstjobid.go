package conffile

import (
	"strconv"
	"strings"
)

const defaultMaxJobID = 67_043_328

// firstJobIDTrailer ends one machine's slurm.conf while ids must be skipped there. It is no part of [Files].
const firstJobIDTrailer = "# The ids below this may have been given out.\nFirstJobId="

// WithoutTrailer returns the text of slurm.conf as it was rendered.
func WithoutTrailer(text string) string {
	rendered, _, _ := strings.Cut(text, firstJobIDTrailer)
	return rendered
}

// WithFirstJobID returns the text of slurm.conf such that slurmctld starts at id or above. Near MaxJobId that
// cannot be, since Slurm would cut MaxJobCount or refuse the file; it is about to wrap round there in any case.
func (f Files) WithFirstJobID(id uint32) string {
	room := number(f.Line("MaxJobCount"), defaultMaxJobCount)
	if uint64(id) <= number(f.Line("FirstJobId"), 1) || uint64(id)+room > number(f.Line("MaxJobId"), defaultMaxJobID) {
		return f[SlurmConf]
	}
	return f[SlurmConf] + firstJobIDTrailer + strconv.FormatUint(uint64(id), 10) + "\n"
}

// FirstJobID returns the id at which these files start a new cluster.
func (f Files) FirstJobID() uint32 { return uint32(number(f.Line("FirstJobId"), 1)) }
