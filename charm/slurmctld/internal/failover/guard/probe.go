package guard

import (
	"context"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// probePath is a slurm.conf that names only this machine's slurmctld.
const probePath = paths.BootDir + "/own-controller.conf"

// probeOthers tries the port of every other controller. It takes their addresses from slurm.conf, since it is used
// when their reports cannot be read.
func (l *look) probeOthers(ctx context.Context) (ports []port) {
	for _, entry := range l.files.Entries() {
		if entry != l.self.Entry() {
			_, address, _ := strings.Cut(strings.TrimSuffix(entry, ")"), "(")
			ports = append(ports, l.probe(ctx, address))
		}
	}
	return ports
}

// allAnswer reports whether every controller in slurm.conf answers a ping.
func (l *look) allAnswer(ctx context.Context) bool {
	up, err := slurm.NewClient(l.Host, slurm.WithTimeout(lookTimeout)).PingAll(ctx)
	return err == nil && !slices.Contains(up, false)
}

// answersInControl reports whether this machine's slurmctld is in control. It asks for the reservations, which a
// standby refuses to give.
func (l *look) answersInControl(ctx context.Context) bool {
	lines := []string{"AuthInfo=" + l.files.Line("AuthInfo")}
	if strings.Contains(l.self.Address, ":") {
		lines = append(lines, "CommunicationParameters=EnableIPv6")
	}
	conf := confpolicy.Minimal(l.files.Line("ClusterName"), l.self.Entry(), lines...)
	if _, err := l.Host.WriteFile(host.File{Path: probePath, Data: []byte(conf)}); err != nil {
		return false
	}
	_, err := slurm.NewClient(l.Host, slurm.WithConfigFile(probePath), slurm.WithTimeout(lookTimeout)).Reservations(ctx)
	return err == nil
}
