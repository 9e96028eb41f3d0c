package confpolicy

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	communication = "CommunicationParameters"
	enableIPv6    = "EnableIPv6"
)

// WithIPv6 turns IPv6 on in slurm.conf or slurmdbd.conf, if one of the addresses needs it.
func WithIPv6(params slurmconf.Params, addresses ...string) slurmconf.Params {
	for _, text := range addresses {
		if address, _ := netip.ParseAddr(text); address.Is6() {
			return params.With(communication, scalar.MergeLists(enableIPv6, params.Get(communication)))
		}
	}
	return params
}

// HasIPv6 reports whether the keys of slurm.conf turn IPv6 on.
func HasIPv6(params slurmconf.Params) bool {
	return slices.Contains(strings.Split(strings.ToLower(params.Get(communication)), ","), strings.ToLower(enableIPv6))
}
