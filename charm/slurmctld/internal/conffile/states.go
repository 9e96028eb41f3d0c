package conffile

import (
	"regexp"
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
		return withState(line, slurm.PartitionInactive)
	})
	f[SlurmConf] = strings.Replace(text, layoutTag, layoutTag+closedPrefix, 1)
	return f
}

// Closed reports whether the IDs are those of files that [Files.Closed] has made.
func (ids IDs) Closed() bool { return strings.HasPrefix(ids.Layout, closedPrefix) }

// partitionState matches a partition's line, as [Source.Render] writes it, up to the end of its state.
var partitionState = regexp.MustCompile(`(?m)^PartitionName=\S+(?: Nodes=\S+)? State=\S+`)

// WithStates returns the files with each partition in the state that Slurm reports for it. slurmctld does not save
// those states, so the next start or reconfigure takes them from slurm.conf.
func (f Files) WithStates(partitions []slurm.Partition) Files {
	f[SlurmConf] = partitionState.ReplaceAllStringFunc(f[SlurmConf], func(line string) string {
		for _, partition := range partitions {
			if strings.HasPrefix(line, "PartitionName="+partition.Name+" ") {
				return withState(line, partition.State)
			}
		}
		return line
	})
	return f
}

// withState replaces the state in a match of partitionState.
func withState(match string, state slurm.PartitionState) string {
	return match[:strings.LastIndexByte(match, '=')+1] + string(state)
}
