package jujutest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

type networkAddress struct {
	Hostname string `json:"hostname" yaml:"hostname"`
	Value    string `json:"value"    yaml:"value"`
	CIDR     string `json:"cidr"     yaml:"cidr"`
}

type networkDevice struct {
	MAC       string           `json:"mac-address"    yaml:"mac-address"`
	Name      string           `json:"interface-name" yaml:"interface-name"`
	Addresses []networkAddress `json:"addresses"      yaml:"addresses"`
}

type networkInfo struct {
	Devices []networkDevice `json:"bind-addresses"    yaml:"bind-addresses"`
	Egress  []string        `json:"egress-subnets"    yaml:"egress-subnets"`
	Ingress []string        `json:"ingress-addresses" yaml:"ingress-addresses"`
}

func (c *hookContext) networkGet(call *toolCall) (any, error) {
	// In a relation's hook, that relation is the default whichever endpoint is asked for.
	if call.flag("r") != "" || call.flag("relation") != "" || c.view != nil {
		view, err := c.relation(call)
		if err != nil {
			return nil, err
		}
		if view.relation.life == Gone && view.relation.model.options.Juju == Juju4 {
			return nil, errPermission
		}
		if view.relation.life == Gone {
			return nil, fmt.Errorf("relation %d not found", view.relation.id)
		}
	}
	if !c.unit.charm.spec.HasBinding(call.args[0]) {
		return nil, fmt.Errorf("no network config found for binding %q", call.args[0])
	}
	address := c.unit.machine.address
	egress := []string{address + "/32"}
	if slices.ContainsFunc([]string{"bind-address", "ingress-address", "egress-subnets"}, call.has) {
		asked := map[string]any{"bind-address": address, "ingress-address": address, "egress-subnets": egress}
		maps.DeleteFunc(asked, func(flag string, _ any) bool { return !call.has(flag) })
		if len(asked) > 1 {
			return asked, nil
		}
		for _, value := range asked {
			return value, nil
		}
	}
	ip, _ := netip.ParseAddr(address)
	subnet, _ := ip.Prefix(16)
	device := networkDevice{MAC: "02:00:00:00:00:01", Name: "eth0", Addresses: []networkAddress{{Value: address, CIDR: subnet.String()}}}
	return networkInfo{Devices: []networkDevice{device}, Egress: egress, Ingress: []string{address}}, nil
}

func (c *hookContext) unitGet(call *toolCall) (any, error) {
	if setting := call.args[0]; setting != "private-address" && setting != "public-address" {
		return nil, usagef("unknown setting %q", setting)
	}
	return c.unit.machine.address, nil
}

// allEndpoints is the endpoint of a port that was opened without --endpoints.
const allEndpoints = "*"

type portRange struct {
	protocol string
	from, to int
}

type openPort struct {
	portRange
	endpoint string
}

type portSet map[openPort]bool

func parsePortRange(text string) (portRange, error) {
	text = strings.ToLower(text)
	if text == "icmp" {
		return portRange{protocol: text}, nil
	}
	ports, protocol, _ := strings.Cut(text, "/")
	first, last, _ := strings.Cut(ports, "-")
	from, fromErr := strconv.Atoi(first)
	to, toErr := strconv.Atoi(cmp.Or(last, first))
	r := portRange{cmp.Or(protocol, "tcp"), from, to}
	switch {
	case fromErr != nil || toErr != nil || from > to:
		return r, usagef("invalid port range %q", text)
	case r.protocol != "tcp" && r.protocol != "udp":
		return r, usagef(`invalid protocol %q, expected "tcp", "udp", or "icmp"`, protocol)
	case from < 0 || to > 65535:
		return r, usagef("port range bounds must be between 0 and 65535, got %d-%d", from, to)
	}
	return r, nil
}

func (r portRange) String() string {
	switch {
	case r.protocol == "icmp":
		return r.protocol
	case r.from == r.to:
		return fmt.Sprintf("%d/%s", r.from, r.protocol)
	}
	return fmt.Sprintf("%d-%d/%s", r.from, r.to, r.protocol)
}

func (r portRange) overlaps(other portRange) bool {
	return r.protocol == other.protocol && r.from <= other.to && other.from <= r.to
}

func (s portSet) list(withEndpoints bool) []string {
	endpoints := map[portRange][]string{}
	for port := range s {
		endpoints[port.portRange] = append(endpoints[port.portRange], port.endpoint)
	}
	lines := []string{}
	for _, r := range slices.SortedFunc(maps.Keys(endpoints), func(a, b portRange) int {
		return cmp.Or(cmp.Compare(a.protocol, b.protocol), cmp.Compare(a.from, b.from))
	}) {
		line := r.String()
		if withEndpoints {
			slices.Sort(endpoints[r])
			line += " (" + strings.Join(endpoints[r], ", ") + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

// editPorts checks a call of open-port or close-port, and returns what it names.
func (c *hookContext) editPorts(verb string, call *toolCall) (portRange, []string, error) {
	r, err := parsePortRange(call.args[0])
	if err != nil {
		return r, nil, err
	}
	if c.ports == nil {
		c.ports = writable(c.unit.ports)
	}
	for _, u := range c.unit.machine.units {
		ports := u.ports
		if u == c.unit {
			ports = c.ports
		}
		for port := range ports {
			if port.overlaps(r) && (u != c.unit || port.portRange != r) {
				return r, nil, fmt.Errorf("cannot %s %s (unit %q): port range conflicts with one of unit %q", verb, r, c.unit.name, u.name)
			}
		}
	}
	return r, strings.Split(cmp.Or(call.flag("endpoints"), allEndpoints), ","), nil
}

func (c *hookContext) openPort(call *toolCall) (any, error) {
	r, endpoints, err := c.editPorts("open", call)
	for _, endpoint := range endpoints {
		if endpoint == allEndpoints {
			maps.DeleteFunc(c.ports, func(port openPort, _ bool) bool { return port.portRange == r })
		}
		if !c.ports[openPort{r, allEndpoints}] {
			c.ports[openPort{r, endpoint}] = true
		}
	}
	return silent{}, err
}

func (c *hookContext) closePort(call *toolCall) (any, error) {
	r, endpoints, err := c.editPorts("close", call)
	if err == nil && c.ports[openPort{r, allEndpoints}] {
		// Closing it for some endpoints leaves it open for the others.
		delete(c.ports, openPort{r, allEndpoints})
		for _, endpoint := range c.unit.charm.spec.Endpoints {
			c.ports[openPort{r, endpoint.Name}] = true
		}
	}
	for _, endpoint := range endpoints {
		maps.DeleteFunc(c.ports, func(port openPort, _ bool) bool {
			return port.portRange == r && (endpoint == allEndpoints || endpoint == port.endpoint)
		})
	}
	return silent{}, err
}

func (c *hookContext) openedPorts(call *toolCall) (any, error) {
	if c.ports != nil {
		return c.ports.list(call.has("endpoints")), nil
	}
	return c.unit.ports.list(call.has("endpoints")), nil
}
