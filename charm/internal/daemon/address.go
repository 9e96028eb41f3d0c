package daemon

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/juju"
)

// ChooseAddress picks the IP address at which others reach a unit, from those of an endpoint's binding.
// It takes preferred if the binding has that address, or else an address of the same family. If preferred is
// zero it takes IPv4, which is Slurm's default, although Juju 3 lists IPv6 first. err is that of reading network.
func ChooseAddress(network juju.Network, err error, preferred netip.Addr) (netip.Addr, error) {
	if err != nil {
		return netip.Addr{}, juju.Waiting("cannot read this unit's address: %v", err)
	}
	var usable []netip.Addr
	for _, text := range slices.Concat(network.IngressAddresses, network.BindAddresses) {
		// Some clouds give a host name, and nothing here relies on DNS.
		if address, err := netip.ParseAddr(text); err == nil && !address.IsLinkLocalUnicast() {
			usable = append(usable, address.Unmap())
		}
	}
	if len(usable) == 0 {
		return netip.Addr{}, juju.Waiting("waiting for Juju to give this unit an IP address")
	}
	if slices.Contains(usable, preferred) {
		return preferred, nil
	}
	for _, address := range usable {
		if address.Is6() == preferred.Is6() {
			return address, nil
		}
	}
	return usable[0], nil
}

// Address returns the IP address at which the controllers reach this unit. If they have published IP
// addresses, the result is of the same family.
func Address(ctx context.Context, relation *juju.Relation, controllers []string) (string, error) {
	var controller netip.AddrPort
	if len(controllers) > 0 {
		controller, _ = netip.ParseAddrPort(controllers[0])
	}
	network, err := relation.Network(ctx)
	address, err := ChooseAddress(network, err, controller.Addr())
	if err != nil {
		return "", err
	}
	if controller.IsValid() && address.Is6() != controller.Addr().Is6() {
		return "", juju.Blocked("%s cannot reach the controller at %s, since one is IPv4 and the other IPv6; bind both endpoints to one space", address, controller.Addr())
	}
	return address.String(), nil
}

var hostAndPort = regexp.MustCompile(`^(\w[\w.-]*|\[[0-9A-Fa-f:.]+\]):\d{1,5}$`)

// ConfServer returns the value of --conf-server, which lists the controllers with the primary first. It
// is safe in a command line.
func ConfServer(controllers []string) (string, error) {
	const most = 16
	if len(controllers) == 0 {
		return "", juju.Waiting("waiting for the controller's address")
	}
	if len(controllers) > most {
		return "", juju.Blocked("the controller published %d addresses, over the limit of %d; check its charm", len(controllers), most)
	}
	for _, controller := range controllers {
		if len(controller) > 260 || !hostAndPort.MatchString(controller) {
			return "", juju.Blocked("the controller published %.80q, which is not address:port; check its charm", controller)
		}
	}
	return strings.Join(controllers, ","), nil
}
