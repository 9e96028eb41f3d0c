package decide

import (
	"cmp"
	"errors"
	"math"
	"net/netip"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// runHelpers decides on the exporter and the mailer, which every controller unit has. They come after
// the cluster's own steps, and their failures end no pass.
func runHelpers(w *pass.World, d *pass.Decision) {
	if server := w.Helpers.Mail; w.Helpers.MailErr == nil {
		if server != (pass.MailServer{}) {
			server.FromName = slurm.CleanReason(w.Unit.Options.EmailFromName)
		}
		d.Publish = append(d.Publish, pass.SetMailServer{Why: "slurmctld sends its mail through the smtp relation", Server: server})
	} else if problem, isStatus := errors.AsType[juju.Status](w.Helpers.MailErr); isStatus {
		d.Problems = append(d.Problems, problem)
	}
	runExporter(w, d)
	tieTokenKeyToRelations(w, d)
}

// runExporter leaves the exporter as it is while an option is bad.
func runExporter(w *pass.World, d *pass.Decision) {
	port := w.Unit.Options.MetricsPort
	if port != 0 && (port < 1024 || port > math.MaxUint16 || port >= conffile.Port && port <= conffile.Port+3) {
		d.Problems = append(d.Problems, juju.Blocked("metrics-port: must be 0, or from 1024 to 65535 and none of Slurm's 6817 to 6820"))
		return
	}
	var listen, target string
	if port != 0 {
		address, problem := metricsAddress(w)
		if !address.IsValid() {
			d.Problems = append(d.Problems, problem)
			return
		}
		listen = netip.AddrPortFrom(address, uint16(port)).String()
		if address.IsUnspecified() {
			address = loopback
		}
		target = netip.AddrPortFrom(address, uint16(port)).String()
	}
	// A standby has no slurm.conf.
	name, _ := settings.ClusterName(w.Unit.Options.ClusterName)
	name = cmp.Or(w.Disk.Conf.Globals.Get("ClusterName"), name, settings.DefaultClusterName)
	d.Publish = append(d.Publish, pass.RunExporter{Why: "metrics-port asks for it", Address: listen, Cluster: name})
	if w.Helpers.Monitored {
		d.Publish = append(d.Publish, pass.OfferMetrics{Why: "cos-agent is related", Address: target})
	}
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// metricsAddress returns where the exporter listens, or else why that cannot be told.
func metricsAddress(w *pass.World) (netip.Addr, juju.Status) {
	typed := strings.ToLower(strings.Trim(w.Unit.Options.MetricsAddress, "\ufeff[] \t\r\n"))
	switch typed {
	case "", "localhost":
		return loopback, juju.Status{}
	case "binding":
		address, _ := netip.ParseAddr(w.Disk.Controller.Address)
		return address, juju.Waiting("the exporter waits for this unit's address")
	}
	address, _ := netip.ParseAddr(typed)
	// A zone is free text, which must not reach a command line.
	if address.Zone() != "" {
		address = netip.Addr{}
	}
	return address, juju.Blocked(`metrics-address: %.60q must be empty, "binding", or an IP address without a port`, typed)
}

// resolveClients has slurmctld accept tokens while slurmrestd is related, and send mail while a server is.
// What cannot be read stays as it is.
func (o *options) resolveClients() {
	if w := o.w; len(w.Model.REST) == 0 && w.Model.ClientsErr == nil {
		o.values.TokenKey = ""
	} else if len(w.Model.REST) > 0 && w.Keys.Token.Key != "" && !tokenKeyIsSpent(w) {
		o.values.TokenKey = conffile.Digest(w.Keys.Token.Key)
	}
	if o.w.Helpers.MailErr == nil {
		o.values.SendsMail = o.w.Helpers.Mail != pass.MailServer{}
	}
}
