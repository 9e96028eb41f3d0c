package conffile

import (
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
)

// closedPrefix starts the layout's id in files that [Files.Closed] has made.
const closedPrefix = "closed-"

// Closed returns the files with every partition INACTIVE. A slurmctld that starts from them takes no job and starts none.
func (f Files) Closed() Files {
	if f.IDs().Closed() {
		return f
	}
	text := partitionState.ReplaceAllStringFunc(f[SlurmConf], func(line string) string {
		return line[:strings.LastIndexByte(line, '=')+1] + string(slurm.PartitionInactive)
	})
	f[SlurmConf] = strings.Replace(text, layoutTag, layoutTag+closedPrefix, 1)
	return f
}

// IDs returns those that are written in the files.
func (f Files) IDs() IDs { return ReadIDs(f.Line("SlurmctldParameters")) }

// Closed reports whether the IDs are those of files that [Files.Closed] has made.
func (ids IDs) Closed() bool { return strings.HasPrefix(ids.Layout, closedPrefix) }
