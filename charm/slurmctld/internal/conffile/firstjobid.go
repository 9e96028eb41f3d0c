package conffile

import (
	"strconv"
	"strings"
)

const defaultMaxJobID = 67_043_328

// firstJobIDTrailer is appended to one machine's slurm.conf while slurmctld must skip job ids there. It differs
// between controllers, so it is no part of [Files].
const firstJobIDTrailer = "# The ids below this may have been given out.\nFirstJobId="

// WithoutTrailer returns the text of slurm.conf without the FirstJobId that [Files.WithFirstJobID] has appended.
func WithoutTrailer(text string) string {
	rendered, _, _ := strings.Cut(text, firstJobIDTrailer)
	return rendered
}

// WithFirstJobID returns the text of slurm.conf, with a FirstJobId appended if the job ids would otherwise start below id.
//
// It appends nothing if fewer than MaxJobCount ids are left below MaxJobId, since Slurm would then lower
// MaxJobCount or refuse the file. The ids are about to wrap round in that case anyway.
func (f Files) WithFirstJobID(id uint32) string {
	maxJobCount := number(f.Line("MaxJobCount"), defaultMaxJobCount)
	maxJobID := number(f.Line("MaxJobId"), defaultMaxJobID)
	startsHighEnough := uint64(id) <= number(f.Line("FirstJobId"), 1)
	isNearMaxJobID := uint64(id)+maxJobCount > maxJobID
	if startsHighEnough || isNearMaxJobID {
		return f[SlurmConf]
	}
	return f[SlurmConf] + firstJobIDTrailer + strconv.FormatUint(uint64(id), 10) + "\n"
}

// FirstJobID returns the id at which these files start a new cluster.
func (f Files) FirstJobID() uint32 { return uint32(number(f.Line("FirstJobId"), 1)) }
