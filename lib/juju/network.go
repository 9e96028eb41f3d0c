package juju

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Network is how the unit is reached through an endpoint. An address is usually an IP address, but
// on some clouds it is a host name.
type Network struct {
	// BindAddresses are the machine's own, for a daemon to listen on.
	BindAddresses []string
	// IngressAddresses are for other units to connect to, the best first.
	IngressAddresses []string
	// EgressSubnets are where the unit's own connections seem to come from.
	EgressSubnets []string
}

// BindAddress returns the first of BindAddresses, or "".
func (n Network) BindAddress() string { return first(n.BindAddresses) }

// IngressAddress returns the first of IngressAddresses, or "".
func (n Network) IngressAddress() string { return first(n.IngressAddresses) }

func first(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return list[0]
}

// Network returns the addresses of an endpoint or an extra binding, related or not.
func (u *Unit) Network(ctx context.Context, endpoint string) (Network, error) {
	return u.network(ctx, endpoint)
}

// Network returns the addresses for this relation, which differ from the endpoint's across models.
func (r *Relation) Network(ctx context.Context) (Network, error) {
	return r.unit.network(ctx, r.Endpoint, "-r", r.String())
}

// PublicAddress returns the address at which the machine is reached from outside the cloud.
func (u *Unit) PublicAddress(ctx context.Context) (string, error) {
	var address string
	err := u.query(ctx, &address, "unit-get", "public-address")
	return address, err
}

func (u *Unit) network(ctx context.Context, args ...string) (Network, error) {
	var answer struct {
		Interfaces []struct {
			Addresses []struct {
				Value string `json:"value"`
			} `json:"addresses"`
		} `json:"bind-addresses"`
		Ingress []string `json:"ingress-addresses"`
		Egress  []string `json:"egress-subnets"`
	}
	if err := u.query(ctx, &answer, "network-get", args...); err != nil {
		return Network{}, err
	}
	network := Network{IngressAddresses: answer.Ingress, EgressSubnets: answer.Egress}
	for _, device := range answer.Interfaces {
		for _, address := range device.Addresses {
			if address.Value != "" {
				network.BindAddresses = append(network.BindAddresses, address.Value)
			}
		}
	}
	return network, nil
}

// Port is a port or a range in Juju's spelling: "80/tcp", "6000-6100/udp" or "icmp".
type Port string

// TCP returns a TCP port.
func TCP(port int) Port { return Port(strconv.Itoa(port) + "/tcp") }

// UDP returns a UDP port.
func UDP(port int) Port { return Port(strconv.Itoa(port) + "/udp") }

// TCPRange returns the TCP ports from one to another, both included.
func TCPRange(from, to int) Port {
	return Port(fmt.Sprintf("%d-%d/tcp", from, to)).canonical()
}

// SetPorts declares all the ports that `juju expose` should open, and closes any others. It is
// buffered. A pass that does not call it leaves the ports alone.
func (u *Unit) SetPorts(ports ...Port) {
	u.ports = make(map[Port]bool, len(ports))
	for _, port := range ports {
		u.ports[port.canonical()] = true
	}
}

// canonical returns the port as opened-ports prints it. Any other spelling would be closed and
// opened again by every pass.
func (p Port) canonical() Port {
	numbers, protocol, _ := strings.Cut(strings.ToLower(strings.TrimSpace(string(p))), "/")
	if numbers == "icmp" {
		return "icmp"
	}
	if from, to, _ := strings.Cut(numbers, "-"); from == to {
		numbers = from
	}
	return Port(numbers + "/" + cmp.Or(protocol, "tcp"))
}

func (u *Unit) flushPorts(ctx context.Context) error {
	if u.ports == nil {
		return nil
	}
	var open []Port
	if err := u.query(ctx, &open, "opened-ports"); err != nil {
		return err
	}
	// Closing comes first, since Juju refuses a range that overlaps an open one.
	for _, port := range open {
		if !u.ports[port] {
			if err := u.do(ctx, "close-port", string(port)); err != nil {
				return err
			}
		}
	}
	for _, port := range slices.Sorted(maps.Keys(u.ports)) {
		if !slices.Contains(open, port) {
			if err := u.do(ctx, "open-port", string(port)); err != nil {
				return err
			}
		}
	}
	return nil
}
