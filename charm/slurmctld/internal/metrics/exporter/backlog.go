package exporter

import (
	"context"
	"log/slog"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// backlog is the accounting records that wait in slurmctld. limit is 0 if slurm.conf gives none.
type backlog struct{ records, limit float64 }

// readBacklog returns nil if the cluster has no accounting, or if sdiag does not report the backlog.
func readBacklog(ctx context.Context, h host.Host) *backlog {
	conf := readConf(h)
	if !hasAccounting(conf) {
		return nil
	}
	out, err := h.Run(ctx, host.Command{Name: "sdiag", Timeout: requestTimeout})
	records := machine.ProcValue(out, "DBD Agent queue size")
	if records == "" {
		slog.Warn("cannot read the accounting backlog", "cause", err)
		return nil
	}
	return &backlog{records: number(records), limit: number(conf.Line("MaxDBDMsgs"))}
}

func readConf(h host.Host) conffile.Files {
	text, _ := h.ReadFile(paths.SlurmConf)
	return conffile.Files{conffile.SlurmConf: string(text)}
}

func hasAccounting(conf conffile.Files) bool {
	return strings.Contains(conf.Line("AccountingStorageType"), "slurmdbd")
}
