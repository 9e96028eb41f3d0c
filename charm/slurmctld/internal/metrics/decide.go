package metrics

import (
	"cmp"
	"math"
	"net/netip"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/juju"
)

// Facts is where the exporter is to listen.
type Facts struct {
	// Port and Address are the options metrics-port and metrics-address, as typed.
	Port    int
	Address string
	// Binding is the unit's own address, if that is known.
	Binding string
	// ClusterInForce is the name in slurm.conf, which a standby may lack. ClusterOption is the option cluster-name.
	ClusterInForce, ClusterOption string
	Monitored                     bool
}

// Decide leaves the exporter as it is while an option is bad.
func Decide(f Facts) step.Plan {
	var plan step.Plan
	listen, scrape, problem := addresses(f)
	if problem.Kind != "" {
		plan.Report(problem)
		return plan
	}
	chosen, _ := scalar.ClusterName(f.ClusterOption)
	plan.Finally(RunExporter{Address: listen, Cluster: cmp.Or(f.ClusterInForce, chosen, scalar.DefaultClusterName)})
	if f.Monitored {
		plan.Finally(Offer{Address: scrape})
	}
	return plan
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// addresses returns where the exporter listens and where it is scraped, or else the problem. Both are "" if it is off.
func addresses(f Facts) (listen, scrape string, problem juju.Status) {
	if f.Port == 0 {
		return "", "", juju.Status{}
	}
	isSlurms := f.Port >= conffile.Port && f.Port <= conffile.Port+3
	if f.Port < 1024 || f.Port > math.MaxUint16 || isSlurms {
		return "", "", juju.Blocked("metrics-port: must be 0, or from 1024 to 65535 and none of Slurm's 6817 to 6820")
	}
	address, problem := listenAddress(f)
	if !address.IsValid() {
		return "", "", problem
	}
	listen = netip.AddrPortFrom(address, uint16(f.Port)).String()
	if address.IsUnspecified() {
		address = loopback
	}
	return listen, netip.AddrPortFrom(address, uint16(f.Port)).String(), juju.Status{}
}

// listenAddress also returns the status to show if the address is not valid.
func listenAddress(f Facts) (netip.Addr, juju.Status) {
	text := strings.ToLower(typed.Trim(strings.Trim(typed.Trim(f.Address), "[]")))
	switch text {
	case "", "localhost":
		return loopback, juju.Status{}
	case "binding":
		address, _ := netip.ParseAddr(f.Binding)
		return address, juju.Waiting("the exporter waits for this unit's address")
	}
	address, _ := netip.ParseAddr(text)
	// A zone is free text, which must not reach a command line.
	if address.Zone() != "" {
		address = netip.Addr{}
	}
	return address, juju.Blocked(`metrics-address: %.60q must be empty, "binding", or an IP address without a port`, text)
}
