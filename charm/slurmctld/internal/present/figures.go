package present

import (
	"cmp"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// Figures counts what the hook's last pass has found. The hook began at start and ended at end.
func Figures(w *pass.World, d *pass.Decision, result juju.Result, start, end time.Time) pass.Figures {
	figures := pass.Figures{Version: 1, Ended: end.UTC(), Took: end.Sub(start), Primary: w.IsPrimary(), Blocked: result.Status.Kind == juju.StatusBlocked}
	if d.Cluster == nil || !w.Slurm.Known {
		return figures
	}
	counts := &pass.ClusterFigures{
		Phases: map[string]int{}, Out: map[string]int{}, BlockedSince: d.Cluster.BlockedSince,
		Stranded: len(d.Cluster.Stranded), Rejected: d.Cluster.Rejected, SetAside: len(d.Cluster.SetAside),
	}
	counts.Accounting = w.Disk.LastGood().Accounting != ""
	counts.AccountingUp = counts.Accounting && w.Checks.Database.Answers()
	counts.DiskLow = w.Checks.Room.Low()
	for i := range d.Cluster.Nodes {
		node := &d.Cluster.Nodes[i]
		if counts.Phases[string(node.Phase)]++; node.OutBy != "" {
			cause, _ := membership.CauseOf(node.Seen.Reason)
			counts.Out[cmp.Or(string(cause), string(node.OutBy))]++
		}
	}
	for _, backup := range d.Cluster.Backups {
		if backup.Problem != "" {
			counts.UnreadyBackups++
		}
	}
	figures.Cluster = counts
	return figures
}
